"""Make a survey in one pass. Each scene is embedded and then let go, while the next is decoded."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from itertools import pairwise

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.speech import music_in
from avbio.core.arrays import Floats, interpolate_rows, moving_average
from avbio.core.parallel.threads import thread_count
from avbio.core.progress import Progress, by_seconds
from avbio.faces import FaceTrack, Tracker
from avbio.faces.tracks import Portrait
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE, relative_mel_power
from avbio.liveness.learned import LearnedModel
from avbio.liveness.synchrony import TREND_SECONDS, around_speech, directions
from avbio.media import SAMPLE_RATE, Limits, Part, Picture, Reader, Source
from avbio.media.soundtrack import Soundtrack
from avbio.timeline.survey import PADDING, SCENE_FRAMES, Appearance, Sighting, Survey

Recognise = Callable[[Sequence[Portrait]], object]

_SCENE_SECONDS = SCENE_FRAMES // LIP_RATE
_CONTEXT_SECONDS = 2  # each side of a scene, for the networks and the trend
_LEAST_LAST_SECONDS = 10  # a shorter end belongs to the scene before it


class _Embedder:
    """`recognise` is given for speaker turns, for which music must not pass as speech either."""

    def __init__(self, model: LearnedModel, recognise: Recognise | None) -> None:
        self._encoders, self._recognise = model.encoders, recognise
        self._sightings: list[Sighting] = []
        self._voices: list[tuple[int, Floats, Floats, Floats]] = []

    def see(
        self, tracks: Iterable[FaceTrack], origin: int, start: int, end: float, threads: int | None
    ) -> None:
        """The scene between those seconds, from tracks whose clock starts at `origin`."""
        for place, track in enumerate(tracks):
            count = math.floor(track.times[-1] * LIP_RATE) + 2
            lips = self._encoders.lips(track, count, threads)
            frames = np.flatnonzero(lips.visible) + origin * LIP_RATE
            frames = frames[(frames >= start * LIP_RATE) & (frames < end * LIP_RATE)]
            if not len(frames):
                continue
            rows = np.arange(frames[0], frames[-1] + 1) - origin * LIP_RATE
            own = directions(lips.embeddings, lips.visible, TREND_SECONDS * LIP_RATE)
            sighting = Sighting(
                int(frames[0]),
                start // _SCENE_SECONDS,
                place,
                np.column_stack([own, lips.visible])[rows],
                moving_average(lips.articulation, LIP_RATE)[rows] > 0,
                lips.frame_seconds[rows].astype(np.float32),
                interpolate_rows(track.boxes, track.times, rows / LIP_RATE),
                self._appearances(track, origin, int(rows[0]), int(rows[-1]) + 1),
            )
            self._sightings.append(sighting)

    def _appearances(self, track: FaceTrack, origin: int, first: int, end: int) -> list[Appearance]:
        if self._recognise is None:
            return []
        breaks = np.ceil(track.breaks * LIP_RATE - 1e-3).astype(int)
        edges, found = [first, *np.unique(breaks[(breaks > first) & (breaks < end)]), end], []
        for low, high in pairwise(edges):
            own = [p for p in track.portraits if low - 1 < p.seconds * LIP_RATE <= high - 1]
            goes_on = low not in breaks and track.times[0] * LIP_RATE < low - 1
            found.append(Appearance(origin * LIP_RATE + int(low), self._recognise(own), goes_on))
        return found

    def hear(self, samples: Floats, origin: int, start: int, end: float) -> None:
        if not samples.any():
            return
        voice = self._encoders.voice(power := relative_mel_power(samples))
        heard, speech = around_speech(is_speech(voice.speech)), voice.speech
        if self._recognise:
            speech = speech * ~music_in(power)[: len(speech)]
        own = np.vstack([directions(voice.embeddings, heard, TREND_SECONDS * VOICE_RATE).T, heard])
        steps = np.s_[(start - origin) * VOICE_RATE : math.ceil((end - origin) * VOICE_RATE)]
        parts = own[:, steps].copy(), speech[steps].copy(), voice.loudness[steps]
        self._voices.append((start * VOICE_RATE, *parts))

    def survey(self, seen: float, heard: float) -> Survey:
        """Of a picture and a sound that last so many seconds."""
        seconds = max(seen, heard)
        ends = (first + own.shape[1] for first, own, *_ in self._voices)
        count = max([math.ceil(seconds * VOICE_RATE), 1, *ends])
        sizes = [len(own) for _, own, *_ in self._voices[:1]]
        size = max([1, *sizes, *(each.directions.shape[1] for each in self._sightings[:1])])
        voice = np.zeros((size, count + 2 * PADDING), np.float32)
        speech, loudness = np.zeros((2, count), np.float32)
        while self._voices:
            first, own, *levels = self._voices.pop()
            voice[:, PADDING + first :][:, : own.shape[1]] = own
            speech[first:][: own.shape[1]], loudness[first:][: own.shape[1]] = levels
        return Survey(self._sightings, voice, speech, loudness, seconds, seen)


def survey_of(model: LearnedModel, seen: Observation) -> Survey:
    """As one scene."""
    embedder = _Embedder(model, None)
    embedder.see(seen.tracks, 0, 0, math.inf, seen.threads)
    embedder.hear(seen.sound.samples, 0, 0, seen.sound.seconds + 1)
    return embedder.survey(
        max((float(t.times[-1]) for t in seen.tracks), default=0), seen.sound.seconds
    )


class _Surveyor:
    def __init__(
        self, embedder: _Embedder, tracker: Tracker, pool: ThreadPoolExecutor | None
    ) -> None:
        self._embedder, self._tracker, self._soundtrack = embedder, tracker, Soundtrack()
        self._pool, self._pending = pool, deque[Future[None]]()
        self.seen = self._heard = 0.0
        self._picture_start = self._sound_start = 0  # of the scenes that are being gathered

    def _run(self, job: Callable[..., None], *arguments: object) -> None:
        if self._pool is None:
            return job(*arguments)
        self._pending.append(self._pool.submit(copy_context().run, job, *arguments))
        if len(self._pending) > 2:
            self._pending.popleft().result()

    def _tracks(self, end: float) -> tuple[list[FaceTrack], int, int, float]:
        origin = max(self._picture_start - _CONTEXT_SECONDS, 0)
        tracks = (each.between(origin, end + _CONTEXT_SECONDS) for each in self._tracker.tracks())
        return [each for each in tracks if len(each.times)], origin, self._picture_start, end

    def _samples(self, end: float) -> tuple[Floats, int, int, float]:
        origin = max(self._sound_start - _CONTEXT_SECONDS, 0)
        last = round(min(end + _CONTEXT_SECONDS, self._heard) * SAMPLE_RATE)
        samples = self._soundtrack.between(origin * SAMPLE_RATE, last).samples
        return samples, origin, self._sound_start, end

    def add(self, part: Part) -> None:
        due = _SCENE_SECONDS + _LEAST_LAST_SECONDS
        if isinstance(part, Picture):
            self._tracker.add(part)
            self.seen = part.seconds
        else:
            self._soundtrack.add(part)
            self._heard = max(self._heard, (part.start + len(part.samples)) / SAMPLE_RATE)
        while self.seen >= self._picture_start + due:
            self._run(self._embedder.see, *self._tracks(self._picture_start + _SCENE_SECONDS), 1)
            self._picture_start += _SCENE_SECONDS
            self._tracker.forget(self._picture_start - _CONTEXT_SECONDS)
        while self._heard >= self._sound_start + due:
            self._run(self._embedder.hear, *self._samples(self._sound_start + _SCENE_SECONDS))
            self._sound_start += _SCENE_SECONDS
            self._soundtrack.forget((self._sound_start - _CONTEXT_SECONDS) * SAMPLE_RATE)

    def finish(self, threads: int | None) -> Survey:
        while self._pending:
            self._pending.popleft().result()
        self._run(self._embedder.hear, *self._samples(self._heard + 1))
        self._embedder.see(*self._tracks(math.inf), threads)
        while self._pending:
            self._pending.popleft().result()
        return self._embedder.survey(self.seen + 1 / LIP_RATE, self._heard)


def read_survey(
    model: LearnedModel,
    source: Source,
    audio: Source | None,
    limits: Limits | None,
    threads: int | None,
    progress: Progress,
    recognise: Recognise | None = None,
) -> Survey:
    with (
        by_seconds(progress, "Reading") as on_time,
        Reader(source, audio, limits, threads) as reader,
        ThreadPoolExecutor(1) as pool,
    ):
        tracker = Tracker(limits, thorough=model.is_thorough, glimpses=False)
        # One thread decodes and one follows the faces, so this needs room for a third.
        has_room = thread_count(threads) > (1 if threads is None else 2)
        surveyor = _Surveyor(_Embedder(model, recognise), tracker, pool if has_room else None)
        for part in reader.parts():
            surveyor.add(part)
            on_time(surveyor.seen, reader.stated_seconds)
        return replace(surveyor.finish(threads), damage=reader.damage)
