"""Runs the Python functions that an op's declaration carries."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from types import ModuleType
from typing import Any

from tilewright.declaration import Script
from tilewright.errors import Place, SpecError, unknown


def function_of(script: Script) -> Callable[..., Any]:
    names = vars(_module_of(script.file, script.source))
    functions: dict[str, Callable[..., Any]] = {n: v for n, v in names.items() if callable(v)}
    if script.function not in functions:
        raise SpecError(Place(script.file), unknown("function", script.function, functions))
    return functions[script.function]


@cache
def _module_of(file: str, source: str) -> ModuleType:
    module = ModuleType(f"tilewright_script_{hash((file, source)):x}")
    sys.modules[module.__name__] = module  # where dataclasses and pickle look
    with running(file):
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def running(file: str) -> Iterator[None]:
    """What the script raises becomes an error with its line."""
    try:
        with redirect_stdout(sys.stderr):  # stdout is for results
            yield
    except (Exception, SystemExit) as error:  # a user's code can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        raise SpecError(Place(file, line), f"{type(error).__name__}: {error}") from None
