"""What a caller can give as a recogniser. It is apart so that a check without a phrase need not
import any."""

from collections.abc import Callable

from avbio.core.arrays import Floats
from avbio.core.files import StrPath

# From samples to text or, as a `DigitRecogniser` is, to the probabilities of digits.
Recognise = Callable[[Floats], str | Floats]
RecogniserChoice = StrPath | Recognise | None
