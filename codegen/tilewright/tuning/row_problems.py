"""A workload row as a problem of the C interface, on dense arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilewright.dtypes import BY_ARRAY_NAME, stored_as
from tilewright.ops.conv.problems import ROLES, ConvOptions, conv_problems
from tilewright.ops.conv.reference import layout_strides
from tilewright.ops.gemm.frontend import GemmOptions, gemm_problems
from tilewright.ops.gemm.reference import GemmCase
from tilewright.ops.reduce.frontend import ReduceOptions, reduce_problems
from tilewright.run.abi import Runtime
from tilewright.run.arrays import View, dense_strides
from tilewright.run.declared_problems import DeclaredOptions, DeclaredProblems
from tilewright.run.problems import Problem
from tilewright.tuning.rows import ConvRow, DeclaredRow, GemmRow, ReduceRow, WorkloadRow


def problem_of(
    row: WorkloadRow, fp8: str, atomics: bool, runtime: Runtime
) -> RowProblem | DeclaredRowProblem:
    if isinstance(row, DeclaredRow):
        return DeclaredRowProblem(row, fp8, atomics, runtime)
    return RowProblem(row, fp8, atomics)


class DeclaredRowProblem:
    """Every tensor counts among the inputs, since any number of them may be written."""

    def __init__(self, row: DeclaredRow, fp8: str, atomics: bool, runtime: Runtime) -> None:
        self._problems, numbers = DeclaredProblems(row.declared, runtime, {}), dict(row.numbers)
        self.dtype, self._fp8 = stored_as(row.dtype, fp8), fp8
        out_dtype = stored_as(row.out_dtype or row.dtype, fp8)
        self._views = self._problems.dense_views(numbers, self.dtype, out_dtype, fp8)
        self.inputs = [view for view in self._views if view]
        self.output = View((0,), (1,), out_dtype)
        scalars = self._problems.pack_scalars(numbers)
        self._options = DeclaredOptions(row.op, scalars, out_dtype.name, not atomics)

    def packed(self, splits: int = 0, inputs: Sequence[int] = (), output: int = 0) -> bytes:
        options, addresses = self._options._replace(splits=splits), iter(inputs)
        problem = next(self._problems(self._views, options, self._fp8))
        return problem.at([next(addresses, 0) if view else 0 for view in self._views])


class RowProblem:
    def __init__(self, row: GemmRow | ReduceRow | ConvRow, fp8: str, atomics: bool) -> None:
        self._row, self._atomics = row, atomics
        self.dtype = stored_as(row.dtype, fp8)
        stored = BY_ARRAY_NAME[self.dtype.array_name]
        if isinstance(row, GemmRow):
            case = GemmCase(row.m, row.n, row.k, batch=row.batch)
            *self.inputs, output = case.views(row.layout, stored, stored)
        elif isinstance(row, ConvRow):
            shapes = (row.shape.shapes[role] for role in ROLES[row.op])
            *self.inputs, output = (View(s, layout_strides(s, row.layout), stored) for s in shapes)
        else:
            self.inputs = [View(row.shape, dense_strides(row.shape), self.dtype)]
            output = self._problem(None, 0).output
        self.output = output._replace(dtype=self._problem(None, 0).output.dtype)

    def packed(self, splits: int = 0, inputs: Sequence[int] = (), output: int = 0) -> bytes:
        """Without addresses, it serves for queries."""
        problem = self._problem(self.output, splits)
        addresses = [*inputs, output] + [0] * problem.pointer_count
        return problem.at(addresses[: problem.pointer_count])

    def _problem(self, out: View | None, splits: int) -> Problem:
        row, views = self._row, [*self.inputs, out]
        common: dict[str, Any] = {
            "out_dtype": row.out_dtype,
            "deterministic": not self._atomics,
            "splits": splits,
        }
        if isinstance(row, ReduceRow):
            return next(reduce_problems(views, ReduceOptions(row.axes, row.reduction, **common)))
        common["tf32"] = row.dtype == "tf32"
        if isinstance(row, GemmRow):
            return next(gemm_problems([*views, None, None, None], GemmOptions(**common)))
        result = row.shape.shapes[ROLES[row.op][2]]
        options = ConvOptions(row.op, result, **row.shape.keywords, **common)
        return next(conv_problems([*views, None], options))
