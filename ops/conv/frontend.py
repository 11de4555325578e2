"""`lib.conv_fwd`, `lib.conv_bwd_data` and `lib.conv_bwd_weight`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilewright.errors import InvalidProblem
from tilewright.run.arrays import Array
from tilewright.run.operation import Instance, Launcher
from tilewright.run.problems import (
    hashable,
)

from .problems import ConvOptions, conv_problems

PerAxis = int | Sequence[int]
Padding = int | str | Sequence[PerAxis]


def conv_fwd(
    launch: Launcher,
    /,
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
    return _convolve(
        launch, "conv_fwd", x, w, (None, stride, padding, dilation, groups), **keywords
    )


def conv_bwd_data(
    launch: Launcher,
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
    return _convolve(launch, "conv_bwd_data", dy, w, geometry, **keywords)


def conv_bwd_weight(
    launch: Launcher,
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
    return _convolve(launch, "conv_bwd_weight", x, dy, geometry, **keywords)


def _convolve(
    launch: Launcher,
    op: str,
    first: Array,
    second: Array,
    geometry: tuple[Any, ...],
    /,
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
    epilogue: str | None = None,
    **inputs: Any,
) -> Array:
    if epilogue is not None and op != "conv_fwd":
        raise InvalidProblem(f"{op} takes no epilogue of the spec; only conv_fwd does")
    fused = (float(alpha), float(beta), activation, out_dtype, tf32, deterministic, splits)
    options = ConvOptions._make((op, *hashable(geometry), *fused))
    arrays = (first, second, out, bias)
    return launch(conv_problems, arrays, options, instance, (alpha, beta), epilogue, inputs)
