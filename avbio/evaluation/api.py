"""Evaluate liveness or identity on a folder or a list."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, get_args

from avbio.check import load_model, portable
from avbio.core.arrays import positive_integer
from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.core.parallel.executors import Executor, on_processes
from avbio.core.progress import Progress, no_progress, reported
from avbio.evaluation import identity, liveness
from avbio.evaluation.fitting import ThresholdFitter
from avbio.evaluation.labels import GENUINE
from avbio.evaluation.lists import ListedFile, TwinsChoice, read_entries, read_twins
from avbio.evaluation.result import Evaluation
from avbio.evaluation.sheets import folded
from avbio.evaluation.summary import breakdown, figures_of
from avbio.evaluation.trials import Trial, TrialSet, two_groups
from avbio.identity.expert import Expert, ExpertSet, checked_set, chosen_set
from avbio.identity.requirements import WITHOUT_PHRASE, required
from avbio.liveness.loading import ModelChoice
from avbio.media import Limits
from avbio.media.recording import checked_limits
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import FittedThresholds

MAX_BREAKDOWN_VALUES = 1000


def _named(models: object) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = dict(models)
    else:
        given: Sequence[Any] = models if isinstance(models, list | tuple) else [models]
        named = {
            os.fspath(model) if isinstance(model, str | os.PathLike) else f"model {number}": model
            for number, model in enumerate(given, 1)
        }
    if not named:
        raise InputError("an evaluation needs at least one model")
    return named


def _columns(by: str | Iterable[str], entries: Sequence[ListedFile]) -> list[str]:
    known = {"person", *(name for entry in entries for name in entry.columns)}
    columns = [folded(name) for name in ([by] if isinstance(by, str) else by or ())]
    for name in columns:
        if name not in known:
            raise InputError(f"there is no column {name!r}; there are {', '.join(sorted(known))}")
        if len({entry.columns.get(name, entry.person) for entry in entries}) > MAX_BREAKDOWN_VALUES:
            raise InputError(f"the column {name!r} has over {MAX_BREAKDOWN_VALUES} values")
    return columns


def _evaluation(
    about: dict[str, Any],
    trials: Iterable[Trial],
    groups: Mapping[str, int],
    fitters: Mapping[str, Sequence[ThresholdFitter]],
    columns: Sequence[str],
) -> Evaluation:
    """`fitters` has each system's thresholds."""
    grouped = [
        t._replace(group=groups[t.person] * (groups[t.other or t.person] == groups[t.person]))
        for t in trials
    ]
    if all(trial.score is None for trial in grouped):
        example = f": for {grouped[0].file}, {grouped[0].reason}" if grouped else ""
        raise InputError(f"no recording in {about['source']} could be judged{example}")
    task, systems = about["task"], TrialSet(grouped).split(lambda trial: trial.system)
    figures = {
        name: figures_of(own, task)
        | {
            "by": {c: breakdown(own, task, c) for c in columns},
            "thresholds": {f.field: f.own(about["false_accept_rate"]) for f in fitters[name]},
        }
        for name, own in systems.items()
    }
    # One threshold serves every system that uses its model, so it is fitted on all their trials.
    users: dict[tuple[str, str], tuple[ThresholdFitter, list[str]]] = {}
    for name in systems:
        for fitter in fitters[name]:
            users.setdefault((fitter.trait, fitter.model_name), (fitter, []))[1].append(name)
    curves, fits = {}, []
    for key, (fitter, names) in users.items():
        own = TrialSet([trial for name in names for trial in systems[name].trials])
        if curve := fitter.fit(own):
            curves[key] = curve
            found = fitter.summary(own, curve, about["false_accept_rate"])
            fits.append({"trait": fitter.trait, "systems": names, **found})
    summary = about | {
        "damaged": {t.file: t.damage for t in grouped if t.damage},
        "systems": figures,
        "thresholds": fits,
    }
    return Evaluation(summary, grouped, FittedThresholds(curves) if curves else None)


def _about(
    task: str, source: StrPath, entries: Sequence[ListedFile], rate: float
) -> dict[str, Any]:
    return {
        "task": task,
        "source": os.path.basename(os.path.abspath(source)),
        "files": len({entry.path for entry in entries}),
        "people": len({entry.person for entry in entries}),
        "false_accept_rate": rate,
    }


def evaluate_liveness(
    source: StrPath,
    *,
    models: ModelChoice | Sequence[ModelChoice] | Mapping[str, ModelChoice] = "default",
    by: str | Iterable[str] = (),
    person_depth: int = 1,
    seconds: float | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    seed: int = 0,
    limits: Limits | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Measure liveness models on your own recordings.

    source: a folder of genuine clips with a sub-folder for each speaker, or a CSV list with the
        columns "file" and "label". If every clip is genuine, dubs and photos are made of them.
    models: one or several, to compare.
    by: columns of the list, or "person", to break the figures down by.
    person_depth: in a folder, how many levels of sub-folders name a person: 2 for corpus/speaker.
    seconds: cut genuine clips into trials of this length.
    """
    rate, entries = checked_rate(false_accept_rate), read_entries(source, "liveness", person_depth)
    chosen: dict[str, ModelChoice] = {name: portable(m) for name, m in _named(models).items()}
    columns, labels = _columns(by, entries), {entry.label for entry in entries}
    if GENUINE not in labels:
        raise InputError(f'{source} has no row with the label "genuine", only {sorted(labels)}')
    builds = labels == {GENUINE} and not any(entry.audio for entry in entries)
    if seconds is not None and not (
        builds and isinstance(seconds, Real) and 1 <= seconds < math.inf
    ):
        raise InputError("seconds must be 1 or more, and applies only when every clip is genuine")
    protocol = liveness.Protocol(
        chosen, rate, checked_limits(limits), seconds, positive_integer(seed, "seed", 0)
    )
    bundles = (liveness.bundles_by_person if builds else liveness.bundles_by_file)(entries)
    job = protocol.built if builds else protocol.labelled
    made = on_processes(job, bundles, workers, executor, protocol.lost)
    trials = [t for each in reported(made, len(bundles), "Scoring", progress) for t in each]
    loaded = {name: load_model(model) for name, model in chosen.items()}
    fitters = {
        name: [ThresholdFitter("liveness", m.name, m.own_thresholds)] for name, m in loaded.items()
    }
    about = _about("liveness", source, entries, rate) | {"simulated_attacks": builds}
    return _evaluation(about, trials, two_groups(e.person for e in entries), fitters, columns)


ExpertsChoice = StrPath | Expert | Sequence[Expert]


def _system(choice: ExpertsChoice, others: ExpertSet) -> identity.System:
    if choice in ("default", *get_args(ExpertSet)):
        return identity.System([], others if choice == "default" else checked_set(choice))
    if isinstance(choice, str | os.PathLike):
        given = [Expert.load(choice)]
    else:
        given = list(choice) if isinstance(choice, list | tuple) else [choice]  # type: ignore[list-item]
    if not all(isinstance(expert, Expert) and expert.embed for expert in given):
        raise InputError(
            'an identity model must be "default", "bundled", or experts with their functions'
        )
    return identity.System(given, others)


def evaluate_identity(
    source: StrPath,
    *,
    twins: TwinsChoice = None,
    require: str | Iterable[str] | None = None,
    models: ExpertsChoice | Sequence[ExpertsChoice] | Mapping[str, ExpertsChoice] = "default",
    experts: ExpertSet | None = None,
    by: str | Iterable[str] = (),
    person_depth: int = 1,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    seed: int = 0,
    limits: Limits | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Measure voice and face experts on your own people.

    source: a folder with a sub-folder for each person, or a CSV list with the columns "file" and
        "person", and optionally "role" and "twin".
    twins: pairs of names, or a CSV list with the columns "person" and "twin".
    require: as for `Gallery.verify`. By default, all that each probe's kind of file can show.
    models: to compare. Each is "default", "bundled", or an expert or its path, which replaces
        that trait's.
    experts: what "default" stands for, as for `Gallery`.
    """
    rate, entries = checked_rate(false_accept_rate), read_entries(source, "identity", person_depth)
    columns, pairs = _columns(by, entries), read_twins(twins, entries)
    positive_integer(seed, "seed", least=0)
    others = chosen_set(experts)
    systems = {name: _system(choice, others) for name, choice in _named(models).items()}
    for expert in (each for system in systems.values() for each in system.experts().values()):
        expert.prepare(progress)
    traits = None if require is None else required(require, WITHOUT_PHRASE)
    reading, enrols = (
        identity.Reading(systems, traits, rate, checked_limits(limits)),
        identity.enrolment_entries(entries),
    )
    tasks = [(entry, entry in enrols) for entry in entries]
    built_in = all(expert.is_built_in for own in systems.values() for expert in own.given)
    made = on_processes(reading, tasks, workers, executor, reading.lost, built_in)
    files = dict(zip(entries, reported(made, len(tasks), "Reading", progress), strict=True))
    enrolled, probes = (
        {e: f for e, f in files.items() if (e in enrols) == w} for w in (True, False)
    )
    trials, fitters, failures = [], {}, dict[str, str]()
    for name, own in systems.items():
        tried = own.experts()
        roster, refused = identity.enrolled_roster(name, tried, enrolled, pairs)
        found = list(
            identity.identity_trials(reading, name, roster, refused.values(), probes, pairs, seed)
        )
        failures |= refused
        trials += found
        for system in {trial.system for trial in found}:
            used = [
                expert for expert in tried.values() if expert.trait in system.removeprefix(name)
            ]
            fitters[system] = [
                ThresholdFitter(each.trait, each.name, each.thresholds) for each in used
            ]
    about = _about("identity", source, entries, rate) | {
        "enrolment_files": len(enrolled),
        "not_enrolled": failures,
    }
    return _evaluation(
        about, trials, two_groups((e.person for e in entries), pairs), fitters, columns
    )
