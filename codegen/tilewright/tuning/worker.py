"""A Profiler in a process of its own. A kernel that faults takes its process or its GPU context
with it, and one that hangs never returns, so the tuner starts a new one after either."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from tilewright.errors import TilewrightError, Unsupported
from tilewright.tuning.profiler import Profiler, Settings
from tilewright.verify.guarded import Mismatch


class Fault(TilewrightError):
    """The call crashed, hung, or left the device in an unknown state."""


def _serve(settings: Settings, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    threading.Thread(target=_end_with_parent, daemon=True).start()
    profiler = None
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = pipe.recv()
            try:
                if profiler is None:
                    profiler = Profiler(settings)
                    profiler.library.use_tuning(None)
                pipe.send(getattr(profiler, method)(*arguments))
            except (TilewrightError, Mismatch) as error:
                pipe.send(error)
            except MemoryError:
                pipe.send(TilewrightError("the host ran out of memory"))


def _end_with_parent() -> None:
    """A killed tuner must not leave a hanging kernel on the device."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


class Worker:
    def __init__(self, settings: Settings, timeout: float) -> None:
        self._settings, self._timeout = settings, timeout
        self._process: BaseProcess | None = None

    def call(self, method: str, *arguments: object) -> Any:
        """Profiler's method of that name."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(self._settings, far_end))
            self._process.daemon = True
            self._process.start()
            far_end.close()
            self._ask("close", (), None)  # starting up is no candidate's time
        return self._ask(method, arguments, self._timeout)

    def _ask(self, method: str, arguments: tuple[object, ...], timeout: float | None) -> Any:
        assert self._process
        try:
            self._pipe.send((method, arguments))
            answered = self._pipe.poll(timeout)
            result = self._pipe.recv() if answered else Fault(f"no answer in {timeout:g} s")
        except (EOFError, ConnectionError):
            self._process.join()
            result = Fault(f"its process died with the code {self._process.exitcode}")
        if not isinstance(result, Exception):
            return result
        if isinstance(result, Unsupported):
            raise result
        # A wrong result may have come with stray writes, so its process goes too.
        self.stop()
        raise Fault(str(result))

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None
