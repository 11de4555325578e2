"""Tells a whole ELF file from one that was cut short, on which a loader dies with SIGBUS."""

from __future__ import annotations

import os
import struct
from pathlib import Path

_HEADER = struct.Struct("<4s28xQQ6xHHHH2x")
_SEGMENT = struct.Struct("<8xQ16xQ16x")


def is_whole(path: Path) -> bool:
    """Whether the file holds its two tables and every segment. Sections lie before their table."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size < _HEADER.size:
            return False
        magic, segments, sections, _, segment_count, section_bytes, section_count = _HEADER.unpack(
            file.read(_HEADER.size)
        )
        listed = segment_count * _SEGMENT.size
        end = max(segments + listed, sections + section_count * section_bytes)
        if magic != b"\x7fELF" or end > size:
            return False
        file.seek(segments)
        return all(at + length <= size for at, length in _SEGMENT.iter_unpack(file.read(listed)))
