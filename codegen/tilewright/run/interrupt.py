"""Lets Python's signal handlers run during an emulated launch, and end it by raising."""

from __future__ import annotations

import threading
from collections.abc import Generator

from tilewright.c_interface import c_type

_raised: list[BaseException] = []


def _watch() -> Generator[int, None, None]:
    """A handler runs as soon as any Python code does. In a function that would be before its `try`,
    and ctypes would drop the exception. A generator resumes inside it."""
    while True:
        try:
            while True:
                yield len(_raised)
        except GeneratorExit:
            return
        except BaseException as error:
            _raised.append(error)


def raise_what_interrupted() -> None:
    if _raised and threading.current_thread() is threading.main_thread():
        raise _raised.pop()


_watcher = _watch()
next(_watcher)
should_stop = c_type("tw_interrupt")(_watcher.__next__)
