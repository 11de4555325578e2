"""The problems that a workload file can name."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

from tilewright.declaration import Declaration, Number
from tilewright.errors import Place, SpecError
from tilewright.model.program import evaluate
from tilewright.ops.conv.reference import ConvShape

DIRECTIONS = ("fwd", "bwd_data", "bwd_weight")
MAX_ROWS = 200_000
MAX_ELEMENTS = 1 << 48
_PLACES_SHOWN = 3

Note = Callable[[str], None]


def some_of(places: Sequence[object]) -> str:
    more = f" and {len(places) - _PLACES_SHOWN:,} more" if len(places) > _PLACES_SHOWN else ""
    return ", ".join(map(str, places[:_PLACES_SHOWN])) + more


def _check_tensors(place: Place, *shapes: tuple[int, ...]) -> None:
    if max(map(math.prod, shapes)) > MAX_ELEMENTS:
        raise SpecError(place, "a tensor of this problem has more than 2^48 elements")


@dataclass(frozen=True)
class Row:
    name: str
    place: Place
    dtype: str
    out_dtype: str | None


@dataclass(frozen=True)
class GemmRow(Row):
    m: int
    n: int
    k: int
    batch: int
    layout: str
    op: ClassVar[str] = "gemm"

    def __post_init__(self) -> None:
        matrices = ((self.m, self.k), (self.k, self.n), (self.m, self.n))
        _check_tensors(self.place, *((self.batch, *matrix) for matrix in matrices))

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k


@dataclass(frozen=True)
class ReduceRow(Row):
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    reduction: str
    op: ClassVar[str] = "reduce"

    def __post_init__(self) -> None:
        _check_tensors(self.place, self.shape)

    @property
    def operations(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class ConvRow(Row):
    op: str
    layout: str
    shape: ConvShape

    def __post_init__(self) -> None:
        _check_tensors(self.place, *self.shape.shapes.values())

    @property
    def operations(self) -> int:
        return int(2 * math.prod(self.shape.shapes["y"]) * self.shape.terms("conv_fwd"))


@dataclass(frozen=True)
class DeclaredRow(Row):
    declared: Declaration
    numbers: tuple[tuple[str, Number], ...]  # every size, scalar and flag, by name

    @property
    def op(self) -> str:
        return self.declared.name

    @property
    def operations(self) -> int:
        return self.count(self.declared.flops)

    def count(self, expression: str) -> int:
        types = {"dtype": self.dtype, "out_dtype": self.out_dtype or self.dtype}
        return int(evaluate(expression, {**dict(self.numbers), **types}, self.place))


WorkloadRow = GemmRow | ReduceRow | ConvRow | DeclaredRow


def limited(rows: Iterable[WorkloadRow]) -> list[WorkloadRow]:
    listed = list(islice(rows, MAX_ROWS + 1))
    if len(listed) > MAX_ROWS:
        raise SpecError(listed[-1].place, f"a workload has at most {MAX_ROWS:,} problems")
    return listed


def conv_rows(
    row: Row, directions: tuple[str, ...], layout: str, shape: ConvShape
) -> list[ConvRow]:
    """A row for each direction. `shape` comes with the channels of all the groups."""
    groups = shape.groups
    if shape.channels % groups or shape.features % groups:
        raise SpecError(
            row.place, f"{groups} groups do not divide c={shape.channels} and k={shape.features}"
        )
    if min(shape.outputs) < 1:
        raise SpecError(row.place, "the filter, dilated, is larger than the padded input")
    if ("d" in layout) != (len(shape.lengths) == 3):
        raise SpecError(row.place, f"{layout} is no layout of {len(shape.lengths)} spatial axes")
    shape = replace(shape, channels=shape.channels // groups, features=shape.features // groups)
    return [
        ConvRow(
            f"{row.name} {way}", row.place, row.dtype, row.out_dtype, f"conv_{way}", layout, shape
        )
        for way in directions
    ]
