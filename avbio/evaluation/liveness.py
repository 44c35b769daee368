"""Liveness trials: the paper's protocol from genuine clips, or a user's own labelled files."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.observer import observe, observe_any
from avbio.check import load_model
from avbio.core.errors import AvbioError, MediaError
from avbio.evaluation.labels import GENUINE
from avbio.evaluation.lists import ListedFile
from avbio.evaluation.trials import Trial
from avbio.faces.pose import PORTRAIT_FACE_PIXELS, Pose, Surroundings
from avbio.liveness.loading import ModelChoice
from avbio.media import SAMPLE_RATE, Limits, Sound
from avbio.simulation.filming import FACE_PIXELS, SIZE, filmed
from avbio.simulation.puppets import PHOTO_ATTACKS, photo_attack

# A person's clips are dubbed with each other in bundles of this many, which are held in memory.
_BUNDLE_CLIPS = 8
_DUBS = 3  # for each genuine trial
_ROTATIONS = 0.35, 0.5, 0.65  # shares of a clip's length
_LEAST_ROTATION_SECONDS = 2.5  # less is only out of step
_PHOTO_SECONDS = 6.0
_FILMING_TRIES = 3

Bundle = Sequence[ListedFile]


def bundles_by_person(entries: Sequence[ListedFile]) -> list[Bundle]:
    """One person's clips from one folder. Those that are alone there go with each other."""
    sittings = defaultdict(list)
    for entry in entries:
        sittings[entry.person, entry.path.parent].append(entry)
    alone = [own[0] for own in sittings.values() if len(own) == 1]
    sizes = [
        (alone, _BUNDLE_CLIPS // 2),
        *((own, _BUNDLE_CLIPS) for own in sittings.values() if own[1:]),
    ]
    counts = [(own, -(-len(own) // size)) for own, size in sizes]
    return [own[first::count] for own, count in counts for first in range(count)]


def bundles_by_file(entries: Sequence[ListedFile]) -> list[Bundle]:
    """Rows that share a file, as picture or as sound, go together, so that it is decoded once."""
    leaders: dict[Path, Path] = {}

    def leader(path: Path) -> Path:
        while (above := leaders.setdefault(path, path)) != path:
            leaders[path] = leaders[above]
            path = above
        return path

    for entry in entries:
        leaders[leader(entry.audio or entry.path)] = leader(entry.path)
    bundles = defaultdict(list)
    for entry in entries:
        bundles[leader(entry.path)].append(entry)
    return list(bundles.values())


def _part(seen: Observation, start: float, seconds: float) -> Observation:
    parts = (track.between(start, start + seconds) for track in seen.tracks)
    tracks = [part for part in parts if len(part.times)]
    samples = seen.sound.samples[round(start * SAMPLE_RATE) :][: round(seconds * SAMPLE_RATE)]
    return Observation(tracks, Sound(samples), seen.damage)


@dataclass(frozen=True)
class Protocol:
    """Turns a bundle into trials. It can be sent to a worker."""

    models: Mapping[str, ModelChoice]
    rate: float
    limits: Limits | None
    seconds: float | None = None
    seed: int = 0

    def _by_tracker(self) -> Iterator[tuple["Protocol", bool]]:
        """Each model gets the tracks that it would get in use."""
        for thorough in (True, False):
            own = {n: m for n, m in self.models.items() if load_model(m).is_thorough == thorough}
            if own:
                yield replace(self, models=own), thorough

    def _trials(
        self, entry: ListedFile, kind: str, seen: Observation | Exception, against: str = ""
    ) -> Iterator[Trial]:
        for name, model in self.models.items():
            if isinstance(seen, Exception):
                outcome: tuple[str, float | None, str] = "error", None, str(seen)
            else:
                result = load_model(model).judge(seen, self.rate)
                outcome = result.verdict, result.best_score, result.reason
            yield Trial(
                name,
                kind,
                entry.name,
                entry.person,
                against,
                *outcome,
                damage=getattr(seen, "damage", None),
                columns=entry.columns,
            )

    def lost(self, bundle: Bundle, error: Exception) -> list[Trial]:
        return [trial for entry in bundle for trial in self._trials(entry, entry.label, error)]

    def labelled(self, bundle: Bundle) -> list[Trial]:
        return [t for own, thorough in self._by_tracker() for t in own._labelled(bundle, thorough)]

    def built(self, bundle: Bundle) -> list[Trial]:
        return [t for own, thorough in self._by_tracker() for t in own._built(bundle, thorough)]

    def _labelled(self, bundle: Bundle, thorough: bool) -> list[Trial]:
        shown = {entry.path for entry in bundle}

        @cache
        def read(path: Path) -> Observation | AvbioError:
            try:
                return observe_any(
                    path,
                    limits=self.limits,
                    threads=1,
                    looks=path in shown,
                    thorough=thorough,
                )
            except AvbioError as error:
                return error

        def paired(entry: ListedFile) -> Observation | Exception:
            seen, heard = read(entry.path), read(entry.audio or entry.path)
            if isinstance(seen, Exception) or isinstance(heard, Exception):
                return seen if isinstance(seen, Exception) else heard
            if not (seen.has_picture and heard.has_sound):
                lack = (
                    f"{heard.name} has no sound track"
                    if seen.has_picture
                    else f"{seen.name} has no picture"
                )
                return MediaError(lack)
            return replace(seen, sound=heard.sound, damage=seen.damage or heard.damage)

        return [
            trial
            for entry in bundle
            for trial in self._trials(
                entry, entry.label, paired(entry), entry.columns.get("audio", "")
            )
        ]

    def _built(self, bundle: Bundle, thorough: bool) -> list[Trial]:
        """Each clip as it is and with other speech, and photos from one clip of each person."""
        trials: list[Trial] = []
        clips: list[tuple[ListedFile, Observation]] = []
        for entry in bundle:
            try:
                seen = observe(entry.path, None, self.limits, 1, thorough=thorough)
                clips += self._windows(entry, seen)
            except AvbioError as error:
                trials += self._trials(entry, GENUINE, error)
        rng = np.random.default_rng([self.seed, zlib.crc32(ascii(bundle[0].name).encode())])
        for entry, seen in clips:
            trials += self._trials(entry, GENUINE, seen)
            for kind, name, sound in _dubs(entry, seen, clips, rng):
                trials += self._trials(entry, kind, replace(seen, sound=sound), name)
        for entry, seen in {c[0].person: c for c in reversed(clips) if c[1].tracks}.values():
            for kind in PHOTO_ATTACKS:
                trials += self._trials(entry, kind, _photo(kind, seen, rng))
        return trials

    def _windows(
        self, entry: ListedFile, seen: Observation
    ) -> list[tuple[ListedFile, Observation]]:
        if self.seconds is None or seen.sound.seconds <= self.seconds:
            return [(entry, seen)]
        count = int(seen.sound.seconds / self.seconds)
        return [
            (
                replace(entry, name=f"{entry.name} at {start:.1f} s"),
                _part(seen, start, self.seconds),
            )
            for start in np.linspace(0, seen.sound.seconds - self.seconds, count)
        ]


def _dubs(
    entry: ListedFile,
    seen: Observation,
    clips: Sequence[tuple[ListedFile, Observation]],
    rng: np.random.Generator,
) -> Iterator[tuple[str, str, Sound]]:
    """The kind, the sound's name, and the sound: the person's other speech if there is any, else
    the clip's own, rotated, or if it is too short for that, someone else's."""
    own, seconds = seen.sound.samples, seen.sound.seconds
    others = [(e, o.sound.samples) for e, o in clips if not np.array_equal(o.sound.samples, own)]
    same = [clip for clip in others if clip[0].person == entry.person]
    if not same and min(_ROTATIONS) * seconds >= _LEAST_ROTATION_SECONDS:
        for share in _ROTATIONS:
            name = f"its own sound, moved by {share * seconds:.1f} s"
            yield "dub", name, Sound(np.roll(own, round(share * len(own))))
        return
    for index in rng.permutation(len(same or others))[:_DUBS]:
        other, samples = (same or others)[index]
        yield "dub" if same else "dub by another person", other.name, Sound(samples[: len(own)])


def _photo(kind: str, seen: Observation, rng: np.random.Generator) -> Observation:
    portrait = max(seen.tracks[0].portraits, key=lambda each: each.votes).image
    pose = Pose((len(portrait) - 1) / 2 * (1 + 1j), PORTRAIT_FACE_PIXELS)
    photo = Surroundings(portrait, pose, FACE_PIXELS).patch(pose, (SIZE, SIZE))
    sound = Sound(seen.sound.samples[: round(_PHOTO_SECONDS * SAMPLE_RATE)])
    footage = photo_attack(kind, photo, sound, max(sound.seconds, 0.5), rng)
    tracks = (filmed(footage, rng) for _ in range(_FILMING_TRIES))
    return Observation([track] if (track := next(filter(None, tracks), None)) else [], sound)
