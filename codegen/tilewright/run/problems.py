"""From array views and keyword arguments to the problems of the C interface."""

from __future__ import annotations

import math
import numbers
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tilewright.dtypes import BY_ARRAY_NAME, DTYPES, Dtype
from tilewright.errors import InvalidProblem, unknown
from tilewright.ops import ACTIVATIONS, OPS, REDUCTIONS
from tilewright.run import abi
from tilewright.run.arrays import Shape, View, dense_strides


class Problem(NamedTuple):
    """All of a C problem but its pointers."""

    header: bytes
    pointers: struct.Struct
    rest: bytes
    output: View
    further_outputs: tuple[tuple[int, View], ...] = ()  # each with its place among the pointers

    def at(self, addresses: Sequence[int]) -> bytes:
        return self.header + self.pointers.pack(*addresses) + self.rest


class GemmOptions(NamedTuple):
    alpha: float = 1.0
    beta: float = 0.0
    activation: str | None = None
    out_dtype: Any = None
    tf32: bool = False
    deterministic: bool = True
    splits: int = 0


class ReduceOptions(NamedTuple):
    axes: Shape | None = None
    reduction: str = "sum"
    keepdims: bool = False
    out_dtype: Any = None
    deterministic: bool = True
    splits: int = 0


def hashable(value: Any) -> Any:
    """Lists and arrays as tuples or numbers, so that options can key the cache of plans."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value


def header_of(op: str, dtype: Dtype, output: Dtype, deterministic: bool, splits: int) -> bytes:
    if not isinstance(splits, numbers.Integral) or not 0 <= splits < 2**31:
        raise InvalidProblem(
            f"splits is {splits!r}; it is a count under 2^31, or 0 to leave it open"
        )
    return abi.HEADER.pack(list(OPS).index(op), dtype.code, output.code, not deterministic, splits)


def index_of(what: str, name: str, valid: Sequence[str]) -> int:
    if name not in valid:
        raise InvalidProblem(unknown(what, name, valid))
    return valid.index(name)


def output_dtype(asked: Any, out: View | None, natural: Dtype) -> Dtype:
    """`asked` is one of our names, or a NumPy or PyTorch type."""
    if asked is None:
        return out.dtype if out else natural
    name = str(getattr(asked, "__name__", asked)).removeprefix("torch.")
    dtype = DTYPES.get(name) or BY_ARRAY_NAME.get(name)
    if dtype is None:
        raise InvalidProblem(unknown("out_dtype", name, DTYPES))
    if out and out.dtype != dtype:
        raise InvalidProblem(f"out_dtype is {dtype.name}, but out holds {out.dtype.name}")
    return dtype


def _batch_shape(a: View, b: View) -> Shape:
    rank = max(len(a.shape), len(b.shape)) - 2
    pairs = list(
        zip(*((1,) * (rank + 2 - len(v.shape)) + v.shape[:-2] for v in (a, b)), strict=True)
    )
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        raise InvalidProblem(f"the batch axes of a {a.shape} and b {b.shape} do not match")
    return tuple(y if x == 1 else x for x, y in pairs)


def _matrix_strides(name: str, view: View, batch: Shape) -> Shape:
    """Row, column and batch stride. The batch axes must walk memory as one axis would."""
    own = [s if n != 1 else 0 for n, s in zip(view.shape[:-2], view.strides[:-2], strict=True)]
    steps = zip([0] * (len(batch) - len(own)) + own, dense_strides(batch), batch, strict=True)
    moving = [(stride, step) for stride, step, length in steps if length > 1]
    batch_stride = moving[-1][0] if moving else 0
    if 0 not in batch and any(stride != batch_stride * step for stride, step in moving):
        raise InvalidProblem(f"the batch axes of {name} have no one stride; make it contiguous")
    return (*view.strides[-2:], batch_stride)


def check_vector(name: str, view: View | None, length: int, dtype: Dtype) -> None:
    if view and (view.shape, view.dtype) != ((length,), dtype):
        raise InvalidProblem(
            f"{name} must be {dtype.name} with the shape ({length},), "
            f"not {view.dtype.name} with {view.shape}"
        )
    if view and length > 1 and view.strides != (1,):
        raise InvalidProblem(f"{name} must be contiguous")


def gemm_problems(views: Sequence[View | None], options: GemmOptions) -> Iterator[Problem]:
    """Without `out`, a row-major result is tried first, then a column-major one."""
    a, b, out, bias, row_scale, column_scale = views
    if a is None or b is None or len(a.shape) < 2 or len(b.shape) < 2:
        raise InvalidProblem("a and b need at least two axes each")
    if a.dtype != b.dtype:
        raise InvalidProblem(f"a is {a.dtype.name} and b is {b.dtype.name}; they must be the same")
    (m, k), n = a.shape[-2:], b.shape[-1]
    if k != b.shape[-2]:
        raise InvalidProblem(f"cannot multiply a {a.shape} by b {b.shape}: their K differ")
    if options.tf32 and a.dtype.name != "f32":
        raise InvalidProblem(f"tf32=True is for f32 arrays, and these are {a.dtype.name}")
    batch = _batch_shape(a, b)
    shape = (*batch, m, n)
    if out and out.shape != shape:
        raise InvalidProblem(f"out has the shape {out.shape}, and the result {shape}")
    if options.beta != 0 and out is None:
        raise InvalidProblem("beta scales what out holds, so it needs out=")

    natural = a.dtype if a.dtype.bytes > 1 else DTYPES["i32" if a.dtype.name == "i8" else "f16"]
    out_dtype = output_dtype(options.out_dtype, out, natural)
    check_vector("bias", bias, n, out_dtype)
    check_vector("row_scale", row_scale, m, DTYPES["f32"])
    check_vector("column_scale", column_scale, n, DTYPES["f32"])
    activation = index_of("activation", options.activation or "none", ACTIVATIONS)
    dtype = DTYPES["tf32"] if options.tf32 else a.dtype
    header = header_of("gemm", dtype, out_dtype, options.deterministic, options.splits)

    by_rows = dense_strides(shape)
    by_columns = (*by_rows[:-2], 1, max(m, 1))
    for output in [out] if out else [View(shape, s, out_dtype) for s in (by_rows, by_columns)]:
        rest = abi.GEMM_REST.pack(
            *(m, n, k, math.prod(batch)),
            *_matrix_strides("a", a, batch),
            *_matrix_strides("b", b, batch),
            *_matrix_strides("out", output, batch),
            *(options.alpha, options.beta, activation),
        )
        yield Problem(header, abi.GEMM_POINTERS, rest, output)


def natural_reduce_dtype(dtype: Dtype, reduction: str) -> Dtype:
    if reduction.startswith("arg"):
        return DTYPES["i64"]
    if dtype.name != "i8" or reduction in ("min", "max"):
        return dtype
    return DTYPES[{"sum": "i64", "amax": "i32"}.get(reduction, "f32")]


def reduce_problems(views: Sequence[View | None], options: ReduceOptions) -> Iterator[Problem]:
    x, out = views
    assert x
    rank = len(x.shape)
    if rank > abi.MAX_RANK:
        raise InvalidProblem(f"x has {rank} axes, and the most is {abi.MAX_RANK}")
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
    unused = (0,) * (abi.MAX_RANK - rank)
    rest = abi.REDUCE_REST.pack(
        *(reduction, rank, sum(1 << axis for axis in axes)),
        *(*x.shape, *unused, *x.strides, *unused),
        *(output_strides.get(axis, 0) for axis in range(abi.MAX_RANK)),
    )
    header = header_of("reduce", x.dtype, dtype, options.deterministic, options.splits)
    yield Problem(header, abi.REDUCE_POINTERS, rest, output)
