"""Judge liveness while the camera runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from avbio.capture.observation import Observation
from avbio.identity.answers import with_phrase
from avbio.liveness.loading import ModelChoice, as_fitted, fitted_thresholds, load_learned_model
from avbio.liveness.result import LivenessResult
from avbio.media import Limits, Part
from avbio.media.feed import Feed
from avbio.phrases.choices import RecogniserChoice
from avbio.phrases.listening import listen_for
from avbio.phrases.words import phrase_words
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import ThresholdsChoice, load_thresholds
from avbio.streaming.hearing import Heard
from avbio.streaming.hints import RECENT_SECONDS, Hint, picture_hint, sound_hint
from avbio.streaming.stopping import Answer, FreeSpeech, Look, is_over
from avbio.streaming.take import Take

_LEAD_SECONDS = 2  # of the silence before speech, this much is kept
_MOST_PROGRESS = 0.99  # without a result
_LASTING = ("out_of_step", "loop")  # faults without a score that a fresh take would not mend


@dataclass(eq=False)
class _Cut:
    """A take up to some moment, and its result once that has been asked for."""

    seen: Observation
    span: tuple[float, float]
    is_early: bool
    result: LivenessResult | None = None


class LivenessSession:
    """Takes frames and sound as they come, or the chunks of a browser's MediaRecorder.

    After each, `hint` says what to change, and `result` is None until the evidence is enough. From
    then on, further input is ignored. One thread at a time may use a session.

    phrase: what the speaker must say. The result then waits until it has been said.
    false_accept_rate: holds for the whole session, however often it looks at the evidence.
    early: whether it may stop before it has seven seconds of speech, if there is no phrase.

    The other options are those of `check_liveness`.
    """

    def __init__(
        self,
        *,
        phrase: str | None = None,
        language: str | None = None,
        recogniser: RecogniserChoice = None,
        model: ModelChoice = "default",
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        early: bool = True,
        thresholds: ThresholdsChoice = None,
        limits: Limits | None = None,
    ) -> None:
        given = load_thresholds(thresholds)
        self.model = load_learned_model(as_fitted(model, given), "a session")
        self._fitted = fitted_thresholds(self.model, given)
        self._rate = checked_rate(false_accept_rate)
        self._rule: FreeSpeech | Answer = FreeSpeech(early)
        self._listener = None
        if phrase is not None:
            self._listener = listen_for(phrase, recogniser, language)
            self._rule = Answer(self._listener, len(phrase_words(phrase)))
        self._feed, self._take = Feed(limits), Take(limits, self.model.is_thorough)
        self._heard: Heard | None = None
        self._dropped: _Cut | None = None  # the latest take that could not be judged
        self._last: _Cut | None = None
        self._failure: BaseException | None = None

    def add_frame(self, rgb: ArrayLike, seconds: float) -> None:
        """A uint8 image, RGB or grey, at `seconds` after the first sample of sound."""
        if not self.is_done:
            self._add(list(self._feed.frame(rgb, seconds)))

    def add_sound(self, samples: ArrayLike, sample_rate: int) -> None:
        """The samples that come next: (n,) or (n, channels); floats from -1 to 1, or int16."""
        if not self.is_done:
            self._add(list(self._feed.sound(samples, sample_rate)))

    def add_bytes(self, chunk: bytes | bytearray | memoryview) -> None:
        """The bytes that come next of a WebM or fragmented MP4 recording, cut anywhere."""
        if not self.is_done:
            self._add(self._feed.chunk(chunk))
            if self._feed.has_ended:
                self.observation()

    @property
    def is_done(self) -> bool:
        """It needs no more input."""
        return self._last is not None

    @property
    def result(self) -> LivenessResult | None:
        return None if self._last is None else self._judged(self._last)

    @property
    def progress(self) -> float:
        """From 0 to 1. It follows the amount of speech, and tells nothing of any score."""
        if self.is_done or self._heard is None:
            return float(self.is_done)
        return min(self._rule.progress(self._heard), _MOST_PROGRESS)

    @property
    def hint(self) -> Hint | None:
        """What the person should change now, if anything: a sentence with a `reason`."""
        if self.is_done:
            return None
        take, start = self._take, max(self._take.seen - RECENT_SECONDS, 0)
        seconds = RECENT_SECONDS if take.heard > take.seen + RECENT_SECONDS else take.seen - start
        reason = picture_hint(take.tracks(start, take.end), seconds, take.light)
        heard = sound_hint(self._heard) if self._heard else None
        heard = "no_sound" if take.seen > take.heard + RECENT_SECONDS else heard
        # A slow camera may be past mending, and must not hide what can be mended.
        reason = (heard or reason) if reason in (None, "slow_camera") else reason
        return None if reason is None else Hint.of(reason)

    def finish(self) -> LivenessResult:
        """End the input, and give the result on what has come."""
        return self._judged(self._ended())

    def observation(self) -> Observation:
        """End the input, and give what is to be judged. A gallery does that itself."""
        return self._ended().seen

    def _ended(self) -> _Cut:
        if not self.is_done:
            self._add(self._feed.rest())
        if self._last is None:
            self._last = cut = self._cut(self._take.end, self._rule.last_look(), is_early=False)
            if self._dropped and self._judged(cut).reason in ("no_speech", "too_short"):
                self._last = self._dropped
        return self._last

    def _add(self, parts: Iterable[Part]) -> None:
        """After an error half-way, what was observed cannot be trusted."""
        if self._failure is not None:
            raise self._failure
        try:
            for tick in (tick for part in parts for tick in self._take.add(part)):
                self._consider(tick)
                if self.is_done:
                    return self._feed.close()
        except BaseException as error:
            self._failure = error
            self._feed.close()
            raise

    def _consider(self, now: float) -> None:
        seen = self._take.until(now)
        self._heard = heard = Heard.of(seen.sound.samples)
        for track in seen.tracks if heard.speech_seconds else ():
            self.model.encoders.inspect(track)  # now, so that the verdict does not wait for it
        if look := self._rule.due(heard):
            self._look(now, look)
        elif is_over(heard):
            self._take.begin_at(now - _LEAD_SECONDS)

    def _look(self, now: float, look: Look) -> None:
        cut = self._cut(now, look, is_early=True)
        if isinstance(self._rule, Answer) or (result := self._judged(cut)):
            self._last = cut
        elif result.reason not in _LASTING and all(face.score is None for face in result.faces):
            # It could not have passed, so it spends nothing. The person starts afresh.
            self._dropped, self._heard = cut, None
            self._take.begin_at(now)
        elif look.is_last:
            self._last = cut
        else:
            self._rule.spend()

    def _cut(self, end: float, look: Look, is_early: bool) -> _Cut:
        seen = replace(self._take.until(end), damage=self._feed.damage, rate_share=look.rate_share)
        return _Cut(seen, (round(self._take.start, 3), round(end, 3)), is_early)

    def _judged(self, cut: _Cut) -> LivenessResult:
        if cut.result is None:
            result = self.model.judge(cut.seen, self._rate, self._fitted)
            if self._listener:
                result = with_phrase(result, cut.seen, self._listener.find)
            start, end = cut.span
            covered = f" Only the stream from {start:.1f} to {end:.1f} s was judged."
            message = result.message + (covered if cut.is_early or start else "")
            cut.result = replace(result, message=message, span=cut.span)
        return cut.result
