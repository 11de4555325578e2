"""`lib.reduce`: from its arrays and keywords to a tw_reduce."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tilewright.c_interface import CONSTANTS, MAX_RANK, c_type, enumerators
from tilewright.dtypes import DTYPES, Dtype
from tilewright.errors import InvalidProblem
from tilewright.run.arrays import Array, Shape, View, dense_strides
from tilewright.run.operation import Instance, Launcher
from tilewright.run.problems import (
    Problem,
    hashable,
    header_of,
    index_of,
    output_dtype,
)

REDUCTIONS = enumerators("tw_reduction")


class ReduceOptions(NamedTuple):
    axes: Shape | None = None
    reduction: str = "sum"
    keepdims: bool = False
    out_dtype: Any = None
    deterministic: bool = True
    splits: int = 0


def reduce(
    launch: Launcher,
    x: Array,
    axes: int | Iterable[int] | None = None,
    reduction: str = "sum",
    *,
    keepdims: bool = False,
    out: Array | None = None,
    instance: str | Instance | None = None,
    out_dtype: Any = None,
    deterministic: bool = True,
    splits: int = 0,
) -> Array:
    """Reduce `x` over `axes`, or over all of them."""
    axes = hashable(axes) if hasattr(axes, "tolist") else axes
    listed = None if axes is None else tuple(axes) if isinstance(axes, Iterable) else (axes,)
    options = ReduceOptions(listed, reduction, keepdims, out_dtype, deterministic, splits)
    return launch(reduce_problems, (x, out), options, instance)


def natural_reduce_dtype(dtype: Dtype, reduction: str) -> Dtype:
    if reduction.startswith("arg"):
        return DTYPES["i64"]
    if dtype.name != "i8" or reduction in ("min", "max"):
        return dtype
    return DTYPES[{"sum": "i64", "amax": "i32"}.get(reduction, "f32")]


def reduce_problems(
    views: Sequence[View | None], options: ReduceOptions, fp8: str = "none"
) -> Iterator[Problem]:
    x, out = views
    assert x
    rank = len(x.shape)
    if rank > MAX_RANK:
        raise InvalidProblem(f"x has {rank} axes, and the most is {MAX_RANK}")
    given = range(rank) if options.axes is None else options.axes
    if not all(isinstance(axis, numbers.Integral) and -rank <= axis < rank for axis in given):
        raise InvalidProblem(f"the axes {options.axes} do not all exist in the shape {x.shape}")
    axes = {int(axis) % rank for axis in given}
    if len(axes) < len(given):
        raise InvalidProblem(f"the axes {options.axes} name one axis twice")
    reduction = index_of("reduction", options.reduction, REDUCTIONS)

    shown = [axis for axis in range(rank) if options.keepdims or axis not in axes]
    shape = tuple(1 if axis in axes else x.shape[axis] for axis in shown)
    if out and out.shape != shape:
        raise InvalidProblem(f"out has the shape {out.shape}, and the result {shape}")
    dtype = output_dtype(options.out_dtype, out, natural_reduce_dtype(x.dtype, options.reduction))
    output = out or View(shape, dense_strides(shape), dtype)
    output_strides = dict(zip(shown, output.strides, strict=True))
    problem = c_type("tw_reduce")(
        header_of(CONSTANTS["TW_REDUCE"], x.dtype, dtype, options.deterministic, options.splits),
        reduction=reduction,
        rank=rank,
        axes=sum(1 << axis for axis in axes),
        lengths=x.shape,
        input_strides=x.strides,
        output_strides=tuple(output_strides.get(axis, 0) for axis in range(rank)),
    )
    yield Problem.of(problem, ("input", "output"), [(1, output)])
