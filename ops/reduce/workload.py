"""Reduction's rows in a workload."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tilewright.c_interface import MAX_RANK
from tilewright.dtypes import DTYPES, Dtype
from tilewright.errors import SpecError, unknown
from tilewright.run.arrays import View, dense_strides
from tilewright.run.problems import Problem
from tilewright.workload.formats import RowFormat
from tilewright.workload.record import Record
from tilewright.workload.rows import CommonFields, StructRow

from .frontend import REDUCTIONS, ReduceOptions, reduce_problems

_TIMES = re.compile(r"[x\xd7*]")
_MAY_GROUP = re.compile(r"(?<![0-9.])[0-9]{1,3}[,\s][0-9]{3}(?![0-9])")


@dataclass(frozen=True)
class ReduceRow(StructRow):
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    reduction: str
    op: str = field(default="reduce", kw_only=True)

    def __post_init__(self) -> None:
        self.check_tensors(self.shape)

    @property
    def variant(self) -> dict[str, str]:
        return {"reduction": self.reduction}

    @property
    def operations(self) -> int:
        return math.prod(self.shape)

    def views(self, dtype: Dtype) -> Sequence[View | None]:
        named = DTYPES.get(self.dtype, dtype)  # a tf32 row must not pass for an f32 one
        return [View(self.shape, dense_strides(self.shape), named), None]

    def struct(self, views: Sequence[View | None], **options: Any) -> Problem:
        return next(reduce_problems(views, ReduceOptions(self.axes, self.reduction, **options)))


def _read(record: Record, common: CommonFields) -> list[ReduceRow]:
    shape = tuple(record.parse_size("shape", word) for word in _lengths(record))
    reductions = record.choices("reduction", REDUCTIONS, "sum")
    return [ReduceRow(*common, shape, _axes(record, len(shape)), each) for each in reductions]


def _words(text: str) -> list[str]:
    return re.findall(r"[^x\xd7*,;\s()\[\]]+", text.lower()) or [""]


def _lengths(record: Record) -> list[str]:
    """Where `x` parts the lengths of a shape, a comma or a space groups thousands."""
    text = record.text("shape").lower()
    bare = text.strip("()[] ")
    if _TIMES.search(bare):
        return [word.strip() for word in _TIMES.split(bare)]
    words = _words(text)
    separators = set(re.findall(r"[,;\s]+", bare.rstrip(",")))
    is_list = bare != text and len(separators) == 1 and not any(w[:1] == "0" for w in words)
    if _MAY_GROUP.search(bare) and not is_list:
        raise SpecError(
            record.place,
            f"shape is {text[:40]!r}, where a comma or a space may group thousands or part two "
            "axes; write plain digits, with x between the axes",
        )
    return words


def _axes(record: Record, rank: int) -> tuple[int, ...]:
    if rank > MAX_RANK:
        raise SpecError(record.place, f"the shape has {rank} axes, and the most is {MAX_RANK}")
    numbers = [str(axis) for axis in range(-rank, rank)]
    words = [re.sub(r"\.0+$", "", word) for word in _words(record.text("axes"))]
    for word in words:
        if word not in numbers:
            raise SpecError(record.place, unknown("axis", word, numbers))
    axes = tuple(int(word) % rank for word in words)
    if len(set(axes)) < len(axes):
        raise SpecError(record.place, "axes names one axis twice")
    return axes


FORMATS = [RowFormat("reduce", ("reduce",), ("shape", "axes"), ("reduction",), _read)]
