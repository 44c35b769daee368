"""Arguments that only some of the supported releases of PyAV take."""

from typing import Any

import av
from av.video.reformatter import VideoReformatter

_RELEASE = tuple(map(int, av.__version__.split(".")[:2]))

# Before PyAV 19, a tag that is not UTF-8 is an error unless it is told otherwise.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _RELEASE < (19, 0) else {}
# Before 17.1, decoder options at opening corrupt memory if a further stream turns up.
OPENS_WITH_OPTIONS = _RELEASE >= (17, 1)
# Converters start threads that do nothing for avbio. Those of a resampler last until the garbage
# collector runs, and hang a forked child in which it runs first.
PLAIN_RESAMPLER: dict[str, Any] = {"threads": 1} if hasattr(av.AudioResampler, "threads") else {}
PLAIN_REFORMAT: dict[str, Any] = (
    {"threads": 1} if "threads" in (VideoReformatter.reformat.__doc__ or "") else {}
)
