"""A convolution as a workload's row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilewright.dtypes import Dtype
from tilewright.errors import SpecError
from tilewright.model.op_file import built_in_ops
from tilewright.run.arrays import View
from tilewright.run.problems import Problem
from tilewright.workload.rows import CommonFields, StructRow

from .problems import ROLES, ConvOptions, along, conv_problems
from .reference import ConvShape, layout_strides

DIRECTIONS = ("fwd", "bwd_data", "bwd_weight")
LAYOUTS = built_in_ops()["conv_fwd"].variants


@dataclass(frozen=True)
class ConvRow(StructRow):
    op: str
    layout: str
    shape: ConvShape

    def __post_init__(self) -> None:
        self.check_tensors(*self.shape.shapes.values())

    @property
    def along(self) -> str:
        return along(len(self.shape.lengths))

    @property
    def variant(self) -> dict[str, str]:
        return {"layout": self.layout}

    @property
    def operations(self) -> int:
        return 2 * math.prod(self.shape.shapes["y"]) * self.shape.terms("conv_fwd")

    def views(self, dtype: Dtype) -> Sequence[View]:
        shapes = (self.shape.shapes[role] for role in ROLES[self.op])
        return [View(shape, layout_strides(shape, self.layout), dtype) for shape in shapes]

    def struct(self, views: Sequence[View | None], **options: Any) -> Problem:
        result, tf32 = self.shape.shapes[ROLES[self.op][2]], self.dtype == "tf32"
        conv = ConvOptions(self.op, result, tf32=tf32, **self.shape.keywords, **options)
        return next(conv_problems([*views, None], conv))


def conv_rows(
    row: CommonFields, directions: tuple[str, ...], layout: str, shape: ConvShape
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
