"""Compiles a program with hiprtc, NVRTC or the host's compiler, as tilewright/rtc.hpp does it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tilewright.building.toolchain import find_program
from tilewright.errors import TilewrightError, unknown
from tilewright.rtc import bridge
from tilewright.rtc.bridge import Cache
from tilewright.rtc.program import Program

_BACKENDS = ("hip", "cuda", "emulator")  # as tw_backend


def compile_program(program: Program, cache: Cache | None = None) -> bytes:
    """The code object, from the cache if it is there."""
    return bridge.call(
        "compile",
        cache or Cache(),
        *_compiler(program.backend),
        program.source.encode(),
        program.architecture.encode(),
        *_listed(map(os.fsencode, program.options)),
        *_listed(map(str.encode, program.headers)),
        *map(str.encode, program.headers.values()),
    )


def compiler_path(backend: str) -> Path:
    """Raises MissingTool if there is none."""
    return Path(os.fsdecode(bridge.call("compiler_path", Cache(), *_compiler(backend))))


@cache
def _compiler(backend: str) -> tuple[bytes, ...]:
    """The backend's number, and where else Python knows to look for its compiler."""
    if backend not in _BACKENDS:
        raise TilewrightError(unknown("backend", backend, _BACKENDS))
    places: list[str | Path] = []
    if backend == "cuda":
        places += [root for entry in sys.path for root in sorted(Path(entry).glob("nvidia/cu*"))]
    elif backend == "emulator" and (found := find_program("c++")):
        places.append(Path(found).name)
    return (b"%d" % _BACKENDS.index(backend), *_listed(map(os.fsencode, places)))


def _listed(texts: Iterable[bytes]) -> list[bytes]:
    listed = list(texts)
    return [b"%d" % len(listed), *listed]
