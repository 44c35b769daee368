"""Any recording becomes timed pictures and samples. The only importer of PyAV."""

from avbio.media.reader import Reader, Source, sources_in
from avbio.media.recording import SAMPLE_RATE, Limits, Picture, Recording, Sound

__all__ = [
    "SAMPLE_RATE",
    "Limits",
    "Picture",
    "Reader",
    "Recording",
    "Sound",
    "Source",
    "sources_in",
]
