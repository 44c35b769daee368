"""The files that come with avbio."""

from pathlib import Path

DATA = Path(__file__).parent.parent / "data"
