"""The one place where the bytes of a user's file become text. They are UTF-8 or UTF-16."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tilewright.errors import Place, SpecError

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20


@contextmanager
def _open(path: Path, named_at: Place | None, most: int, newline: str | None) -> Iterator[TextIO]:
    """A byte that is no text becomes U+FFFD: harmless in a comment, and part of no name."""
    try:
        if path.stat().st_size > most:
            raise _too_large(path, most)
        with path.open("rb") as file:
            yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "replace", newline)
    except OSError as error:
        place = named_at or Place(str(path))
        raise SpecError(place, f"cannot read {path}: {error.strerror}") from None


def _too_large(path: Path, most: int) -> SpecError:
    size = f"{most >> 30} GiB" if most >> 30 else f"{most >> 20} MiB"
    return SpecError(Place(str(path)), f"the file is larger than {size}")


def read_text(path: Path, most: int, named_at: Place | None = None) -> str:
    """Of at most `most` bytes. `named_at` is where another file refers to this one."""
    with _open(path, named_at, most, None) as file:
        text = file.read(most + 1)
    if len(text) > most:  # a pipe has no size to ask for
        raise _too_large(path, most)
    return text


def read_lines(path: Path, named_at: Place | None = None) -> Iterator[str]:
    """With their ends, as they are."""
    size = 0
    with _open(path, named_at, MAX_BYTES, "") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise SpecError(Place(str(path), number), "this line is longer than 1 MiB")
            if (size := size + len(line)) > MAX_BYTES:
                raise _too_large(path, MAX_BYTES)
            yield line
