"""A library's method for each op."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilewright.run.arrays import Array, View
from tilewright.run.conv_problems import ConvOptions, conv_problems
from tilewright.run.problems import (
    GemmOptions,
    Problem,
    ReduceOptions,
    gemm_problems,
    hashable,
    reduce_problems,
)

PerAxis = int | Sequence[int]
Padding = int | str | Sequence[PerAxis]
ProblemMaker = Callable[[Sequence[View | None], Any], Iterator[Problem]]


@dataclass(frozen=True)
class Instance:
    id: str
    target: str
    op: str = field(compare=False)
    family: str = field(compare=False)
    params: Mapping[str, int | str] = field(compare=False, repr=False)
    resources: Mapping[str, int] = field(compare=False, repr=False)


class Operations(ABC):
    @abstractmethod
    def _call(
        self,
        problems: ProblemMaker,
        arrays: Sequence[Array],
        output_slot: int,
        options: Hashable,
        instance: str | Instance | None,
        scalars: Iterable[Any] = (),
    ) -> Array:
        """`arrays` are in the order of the problem's pointers, and None where there is none.

        `scalars` are the real numbers of `options` as they were given, which may be as tensors.
        """

    def gemm(
        self,
        a: Array,
        b: Array,
        *,
        out: Array | None = None,
        instance: str | Instance | None = None,
        alpha: float = 1.0,
        beta: float = 0.0,
        bias: Array | None = None,
        row_scale: Array | None = None,
        column_scale: Array | None = None,
        activation: str | None = None,
        out_dtype: Any = None,
        tf32: bool = False,
        deterministic: bool = True,
        splits: int = 0,
    ) -> Array:
        """activation(alpha * row_scale[:, None] * column_scale * (a @ b) + beta * out + bias)"""
        options = GemmOptions(
            float(alpha), float(beta), activation, out_dtype, tf32, deterministic, splits
        )
        arrays = (a, b, out, bias, row_scale, column_scale)
        return self._call(gemm_problems, arrays, 2, options, instance, (alpha, beta))

    def reduce(
        self,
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
        return self._call(reduce_problems, (x, out), 1, options, instance)

    def conv_fwd(
        self,
        x: Array,
        w: Array,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        **keywords: Any,
    ) -> Array:
        """activation(alpha * convolution + beta * out + bias), with shapes as in PyTorch.

        The keywords are gemm's, without the scales. Padding may differ by side: ((top, bottom),
        (left, right)).
        """
        return self._convolve(
            "conv_fwd", x, w, (None, stride, padding, dilation, groups), **keywords
        )

    def conv_bwd_data(
        self,
        dy: Array,
        w: Array,
        input_shape: Sequence[int],
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        **keywords: Any,
    ) -> Array:
        """The gradient of conv_fwd's x, which is also a transposed convolution."""
        geometry = (input_shape, stride, padding, dilation, groups)
        return self._convolve("conv_bwd_data", dy, w, geometry, **keywords)

    def conv_bwd_weight(
        self,
        x: Array,
        dy: Array,
        weight_shape: Sequence[int],
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        **keywords: Any,
    ) -> Array:
        """The gradient of conv_fwd's w. It takes alpha and beta, but no bias or activation."""
        geometry = (weight_shape, stride, padding, dilation, groups)
        return self._convolve("conv_bwd_weight", x, dy, geometry, **keywords)

    def _convolve(
        self,
        op: str,
        first: Array,
        second: Array,
        geometry: tuple[Any, ...],
        *,
        out: Array | None = None,
        instance: str | Instance | None = None,
        alpha: float = 1.0,
        beta: float = 0.0,
        bias: Array | None = None,
        activation: str | None = None,
        out_dtype: Any = None,
        tf32: bool = False,
        deterministic: bool = True,
        splits: int = 0,
    ) -> Array:
        fused = (float(alpha), float(beta), activation, out_dtype, tf32, deterministic, splits)
        options = ConvOptions._make((op, *hashable(geometry), *fused))
        arrays = (first, second, out, bias)
        return self._call(conv_problems, arrays, 2, options, instance, (alpha, beta))
