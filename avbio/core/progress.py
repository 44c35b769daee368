"""Telling a caller how far long work has come."""

from collections.abc import Callable, Iterable, Iterator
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
