"""Calls an op that a family file declared."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tilewright.dtypes import DTYPES, Dtype
from tilewright.errors import InvalidProblem, unknown
from tilewright.own_ops import Number, OwnOp, Tensor
from tilewright.run import abi
from tilewright.run.arrays import Array, Shape, View, dense_strides
from tilewright.run.operations import Instance
from tilewright.run.problems import Problem, output_dtype

_TW_OWN = 5


class OwnOptions(NamedTuple):
    op: str
    scalars: bytes  # unlike floats, these tell 0.0 from -0.0
    out_dtype: Any
    deterministic: bool
    splits: int = 0  # which the planner refuses


class OwnProblems:
    """Makes the op's problems. Only the runtime evaluates shapes."""

    def __init__(
        self, op: OwnOp, runtime: abi.Runtime, out_dtypes: Mapping[tuple[str, str], str]
    ) -> None:
        self.op, self._runtime, self._out_dtypes = op, runtime, out_dtypes
        self._pointers = struct.Struct(f"={len(op.tensors)}Q")
        self._scalars = struct.Struct("=" + "".join("qd"[not s.is_whole] for s in op.scalars))

    def options(
        self, given: Mapping[str, Any], out_dtype: Any = None, deterministic: bool = True
    ) -> OwnOptions:
        values: list[Number] = []
        for scalar in self.op.scalars:
            value = given.get(scalar.name, scalar.default)
            try:
                values.append(operator.index(value) if scalar.is_whole else value.__float__())
            except (TypeError, AttributeError, OverflowError):
                kind = "a whole number" if scalar.is_whole else "a number"
                raise InvalidProblem(f"{scalar.name} must be {kind}, not {value!r}") from None
            if scalar.is_whole and not abs(values[-1]) < 2**63:
                raise InvalidProblem(f"{scalar.name} does not fit 64 bits")
        return OwnOptions(self.op.name, self._scalars.pack(*values), out_dtype, deterministic)

    def _natural_out_dtype(self, dtype: Dtype) -> Dtype:
        """The input's type, unless the library turns that into just one other."""
        only = self._out_dtypes.get((self.op.name, dtype.name.partition("_")[0]), "")
        return DTYPES.get(only, dtype)  # an 8-bit float's encoding cannot be told from here

    def dense_views(
        self, numbers: Mapping[str, Number], dtype: Dtype, out_dtype: Dtype
    ) -> list[View]:
        """Of each tensor, for these sizes and scalars."""
        sizes = [int(numbers[size]) for size in self.op.sizes]
        return self._dense_views(sizes, self.options(numbers), dtype, out_dtype)

    def __call__(self, views: Sequence[View | None], options: OwnOptions) -> Iterator[Problem]:
        tensors = self.op.tensors
        given = [(tensor, view) for tensor, view in zip(tensors, views, strict=True) if view]
        dtype = next(view.dtype for tensor, view in given if tensor.dtype == "dtype")
        out = next((view for tensor, view in given if tensor.dtype == "out_dtype"), None)
        out_dtype = output_dtype(options.out_dtype, out, self._natural_out_dtype(dtype))
        sizes = self._sizes(given)
        dense = self._dense_views(list(sizes.values()), options, dtype, out_dtype)
        for tensor, view, wanted in zip(tensors, views, dense, strict=True):
            if view:
                _check_view(tensor, view, wanted)
        actual = [view or wanted for view, wanted in zip(views, dense, strict=True)]
        strides = [s for t, v in zip(tensors, actual, strict=True) if t.strided for s in v.strides]
        header, rest = self._packed(list(sizes.values()), options, dtype, out_dtype, strides)
        written = [(slot, actual[slot]) for slot, t in enumerate(tensors) if t.is_written]
        yield Problem(header, self._pointers, rest, written[0][1], tuple(written[1:]))

    def _sizes(self, given: Sequence[tuple[Tensor, View]]) -> dict[str, int]:
        found: dict[str, int] = {}
        for tensor, view in given:
            if len(view.shape) != len(tensor.shape):
                raise InvalidProblem(
                    f"{tensor.name} has the shape {view.shape}, and must be {_spelt(tensor)}"
                )
            found = dict(zip(tensor.shape, view.shape, strict=True)) | found
        return {size: found[size] for size in self.op.sizes}

    def _packed(
        self,
        sizes: Sequence[int],
        options: OwnOptions,
        dtype: Dtype,
        out_dtype: Dtype,
        strides: Sequence[int],
    ) -> tuple[bytes, bytes]:
        """What comes before the pointers, and what comes after."""
        atomics = not options.deterministic
        header = abi.HEADER.pack(_TW_OWN, dtype.code, out_dtype.code, atomics, options.splits)
        rest = _whole_words(sizes) + options.scalars + _whole_words(strides)
        return header + struct.pack("=Q", self.op.key), rest

    def _dense_views(
        self, sizes: Sequence[int], options: OwnOptions, dtype: Dtype, out_dtype: Dtype
    ) -> list[View]:
        no_strides = [0 for tensor in self.op.tensors if tensor.strided for _ in tensor.shape]
        header, rest = self._packed(sizes, options, dtype, out_dtype, no_strides)
        query = header + bytes(self._pointers.size) + rest
        types = DTYPES | {"dtype": dtype, "out_dtype": out_dtype}
        shapes = [self._runtime.shape(query, tensor.name) for tensor in self.op.tensors]
        return [
            View(shape, dense_strides(shape), types[tensor.dtype])
            for tensor, shape in zip(self.op.tensors, shapes, strict=True)
        ]


class OwnOperation:
    """Takes the inputs, then the scalars, by position or by name, and returns what it writes."""

    def __init__(self, problems: OwnProblems, call: Callable[..., Array]) -> None:
        self.problems, self._call = problems, call
        op = problems.op
        self._read = [tensor.name for tensor in op.tensors if tensor.is_read]
        self._names = [*self._read, *(scalar.name for scalar in op.scalars)]
        self._outputs = len(op.tensors) - len(self._read)
        self._first_written = next(slot for slot, t in enumerate(op.tensors) if t.is_written)

    def __repr__(self) -> str:
        op = self.problems.op
        names = [f"{n}={op.defaults[n]}" if n in op.defaults else n for n in self._names]
        return f"{op.name}({', '.join(names)})"

    def __call__(
        self,
        /,
        *arguments: Any,
        out: Array | Sequence[Array] | None = None,
        instance: str | Instance | None = None,
        out_dtype: Any = None,
        deterministic: bool = True,
        **named: Any,
    ) -> Array:
        if len(arguments) > len(self._names):
            raise InvalidProblem(f"{self} got {len(arguments)} arguments; outputs go in out=")
        given = dict(zip(self._names, arguments, strict=False))
        for name in named:
            if name not in self._names:
                raise InvalidProblem(unknown(f"argument of {self}", name, self._names))
            if name in given:
                raise InvalidProblem(f"{self} got {name} twice")
        given = self.problems.op.defaults | given | named
        for name in self._names:
            if given.get(name) is None:
                raise InvalidProblem(f"{self} needs {name}")
        outs = out if isinstance(out, tuple | list) else [out]
        if out is None:
            outs = [None] * self._outputs
        if len(outs) != self._outputs:
            raise InvalidProblem(f"out holds {len(outs)} arrays, and {self} has {self._outputs}")
        arrays = (*(given[name] for name in self._read), *outs)
        options = self.problems.options(given, out_dtype, deterministic)
        scalars = [given[scalar.name] for scalar in self.problems.op.scalars]
        return self._call(self.problems, arrays, self._first_written, options, instance, scalars)


def _whole_words(values: Sequence[int]) -> bytes:
    return struct.pack(f"={len(values)}q", *values)


def _spelt(tensor: Tensor) -> str:
    return f"[{', '.join(tensor.shape)}]"


def _is_dense(shape: Shape, strides: Shape) -> bool:
    axes = zip(shape, strides, dense_strides(shape), strict=True)
    return 0 in shape or all(length == 1 or stride == dense for length, stride, dense in axes)


def _check_view(tensor: Tensor, view: View, wanted: View) -> None:
    if view.shape != wanted.shape:
        raise InvalidProblem(
            f"{tensor.name} has the shape {view.shape}, and must be {_spelt(tensor)}, which is "
            f"{wanted.shape} here"
        )
    if view.dtype != wanted.dtype:
        raise InvalidProblem(f"{tensor.name} is {view.dtype.name}, and must be {wanted.dtype.name}")
    if not tensor.strided and not _is_dense(view.shape, view.strides):
        raise InvalidProblem(
            f"{tensor.name} must be contiguous, since its family does not say `strided: true`"
        )
