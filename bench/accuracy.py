"""Rebuild the tables of docs/figures.md by running the commands that it gives.

    python bench/accuracy.py ../shared [WORD...]

With words, only the commands that hold one of them are run. All of them take about an hour.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/figures.md"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", help="the folder with data/ and tools/")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    for command in re.findall(r"^`python (.*)`$", PAGE.read_text("utf-8"), re.MULTILINE):
        if any(word in command for word in options.words or [""]):
            print(f"\n`python {command}`\n", flush=True)
            arguments = [
                each.replace("$D", f"{options.shared}/data").replace(
                    "$T", f"{options.shared}/tools"
                )
                for each in shlex.split(command)
            ]
            subprocess.run([sys.executable, *arguments], check=True)
