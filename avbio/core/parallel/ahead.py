"""Run a generator on a thread of its own, a bounded distance ahead of its reader."""

import contextvars
import queue
import threading
from collections.abc import Generator
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None], depth: int) -> Generator[Item, None, None]:
    """The same items, and the same error if there is one. Closing this ends the thread."""
    made: queue.SimpleQueue[tuple[Item] | BaseException | None] = queue.SimpleQueue()
    room: queue.SimpleQueue[bool] = queue.SimpleQueue()  # permits for one more item each
    unwanted = threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    made.put((item,))
                    if unwanted.is_set() or not room.get():
                        break
            made.put(None)
        except BaseException as error:
            made.put(error)

    for _ in range(depth):
        room.put(True)
    thread = threading.Thread(target=contextvars.copy_context().run, args=[produce], daemon=True)
    thread.start()
    try:
        while (message := made.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            room.put(True)
            yield message[0]
    finally:
        unwanted.set()
        room.put(False)
        thread.join()
