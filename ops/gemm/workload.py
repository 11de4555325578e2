"""GEMM's rows in a workload."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from tilewright.dtypes import EIGHT_BIT_FLOATS, Dtype
from tilewright.model.op_file import built_in_ops
from tilewright.run.arrays import View
from tilewright.run.problems import Problem
from tilewright.workload.formats import RowFormat
from tilewright.workload.record import Record
from tilewright.workload.rows import CommonFields, StructRow

from .frontend import GemmOptions, gemm_problems
from .reference import GemmCase

LAYOUTS = built_in_ops()["gemm"].variants


@dataclass(frozen=True)
class GemmRow(StructRow):
    m: int
    n: int
    k: int
    batch: int
    layout: str
    op: str = field(default="gemm", kw_only=True)
    b_dtype: str = field(default="", kw_only=True)  # if it is not `dtype`

    def __post_init__(self) -> None:
        matrices = ((self.m, self.k), (self.k, self.n), (self.m, self.n))
        self.check_tensors(*((self.batch, *matrix) for matrix in matrices))

    @property
    def along(self) -> str:
        return "brc"

    @property
    def variant(self) -> dict[str, str]:
        return {"layout": self.layout} | ({"b_dtype": self.b_dtype} if self.b_dtype else {})

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    def views(self, dtype: Dtype) -> Sequence[View]:
        return GemmCase(self.m, self.n, self.k, batch=self.batch).views(
            self.layout, dtype, dtype, self.b_dtype
        )

    def struct(self, views: Sequence[View | None], **options: Any) -> Problem:
        gemm = GemmOptions(tf32=self.dtype == "tf32", **options)
        return next(gemm_problems([*views, None, None, None], gemm))


def _read(record: Record, common: CommonFields) -> list[GemmRow]:
    m, n, k = map(record.size, "mnk")
    batch = record.size("batch", default=1)
    layouts = record.choices("layout", LAYOUTS, "rcr")
    if common.dtype in EIGHT_BIT_FLOATS:
        types = record.choices("b_dtype", EIGHT_BIT_FLOATS, common.dtype)
    else:
        types = [record.choice("b_dtype", [common.dtype])]
    return [
        GemmRow(*common, m, n, k, batch, layout, b_dtype="" if of_b == common.dtype else of_b)
        for layout, of_b in product(layouts, types)
    ]


FORMATS = [RowFormat("gemm", ("gemm",), ("m", "n", "k"), ("batch", "layout", "b_dtype"), _read)]
