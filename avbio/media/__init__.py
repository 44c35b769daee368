"""Any recording becomes timed pictures and samples. The only importer of PyAV."""

from avbio.media.reader import Reader, Source, some_sources, sources_in
from avbio.media.recording import SAMPLE_RATE, Limits, Part, Picture, Recording, Sound, SoundPiece

__all__ = [
    "SAMPLE_RATE",
    "Limits",
    "Part",
    "Picture",
    "Reader",
    "Recording",
    "Sound",
    "SoundPiece",
    "Source",
    "some_sources",
    "sources_in",
]
