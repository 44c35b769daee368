"""Telling a caller how far long work has come."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str, int, int], object]  # stage, steps done, steps in all


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def reported(items: Iterable[Item], total: int, stage: str, progress: Progress) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)


@contextmanager
def by_seconds(progress: Progress, stage: str) -> Iterator[Callable[[float, float], None]]:
    """Gives a function of the seconds done and those that a header states, which may be wrong. It
    reports each whole second once, and the last when the block ends."""
    shown = -1

    def on_time(seconds: float, stated: float) -> None:
        nonlocal shown
        if seconds >= shown + 1:
            progress(stage, shown := int(seconds), max(int(stated), shown) + 1)

    yield on_time
    progress(stage, shown + 1, shown + 1)
