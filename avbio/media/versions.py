"""Arguments that only some of the supported releases of PyAV take."""

from typing import Any

import av
from av.video.reformatter import VideoReformatter

# Before PyAV 19, a tag that is not UTF-8 is an error unless it is told otherwise.
ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# Converters start threads that do nothing for avbio. Those of a resampler last until the garbage
# collector runs, and hang a forked child in which it runs first.
PLAIN_RESAMPLER: dict[str, Any] = {"threads": 1} if hasattr(av.AudioResampler, "threads") else {}
PLAIN_REFORMAT: dict[str, Any] = (
    {"threads": 1} if "threads" in (VideoReformatter.reformat.__doc__ or "") else {}
)
