"""Makes Ctrl-C end a command even while it is in native code that never returns to Python."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_OF_GRACE = 1.0
_SHOW_CURSOR = "\x1b[?25h"  # which a progress bar hides


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    """For a command that writes no file. A kernel may hang, and a large reference takes long."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    has_ended = threading.Event()

    def watch() -> None:
        with open(reading, "rb", buffering=0) as signals:
            while number := signals.read(1):
                if number[0] == signal.SIGINT and not has_ended.wait(_SECONDS_OF_GRACE):
                    os.write(2, f"{_SHOW_CURSOR * sys.stderr.isatty()}\nAborted!\n".encode())
                    os._exit(1)  # as click does

    threading.Thread(target=watch, daemon=True).start()
    before = signal.set_wakeup_fd(writing)
    try:
        yield
    finally:
        has_ended.set()
        signal.set_wakeup_fd(before)
        os.close(writing)
