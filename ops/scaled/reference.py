"""The packed layout in NumPy, and what `check` compares with. kernels/layout.hpp explains it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy
from numpy.typing import NDArray

Values = NDArray[Any]
Target = Mapping[str, Any]

VERSION = 1
FORMATS = ("f8_block128", "f8_rowwise", "w8a16", "w4a16_g128", "mxfp4")
PANEL, STEP, HEADER = 64, 128, 128
E2M1 = numpy.arange(16, dtype="u1").view(ml_dtypes.float4_e2m1fn).astype("f8")


def f8_type(target: Target) -> Any:
    return ml_dtypes.float8_e4m3fnuz if target["fp8"] == "fnuz" else ml_dtypes.float8_e4m3fn


class Layout:
    """Of an N x K weight. Codes are bytes [panels, 64, steps, 128], one for each weight."""

    def __init__(self, format: str, n: int, k: int, target: Target) -> None:
        self.format, self.n, self.k, self.target = format, n, k, target
        self.panels, self.steps = -(-n // PANEL), -(-k // STEP)
        self.has_nibbles, self.is_f8 = format in FORMATS[3:], format in FORMATS[:2]
        self.code_bytes = PANEL * STEP // (2 if self.has_nibbles else 1)
        self.block_bytes = self.code_bytes + 4 * PANEL * self.has_nibbles
        per_panel = 0 if self.has_nibbles else self.steps if format == "f8_block128" else PANEL
        self.tail_shape = (self.panels, per_panel)
        self._is_nvidia = target["backend"] == "cuda"

    def order(self) -> Values:
        """For each code of a block as it is stored, row * 128 + k."""
        index = numpy.arange(PANEL * STEP)
        if self.is_f8:
            return index ^ (index // STEP % 8 * 16)
        if self.has_nibbles:
            tile, lane, block, element, pair = numpy.unravel_index(index, (4, 64, 4, 2, 4))
        else:
            tile, half, lane, word, element, odd = numpy.unravel_index(index, (4, 2, 64, 4, 2, 2))
            block, pair = divmod(half * 8 + word * 2 + odd, 4)
        row, piece = divmod(lane, 4) if self._is_nvidia else divmod(lane, 16)[::-1]
        within = 8 * pair + 2 * piece if self._is_nvidia else 8 * piece + 2 * pair
        return (16 * tile + row) * STEP + 32 * block + within + element

    def joined(self, codes: Values, words: Values, tail: Values) -> Values:
        """From the blocks' stored codes, their rows' scale words, and the tail's scales."""
        fnuz = self.target["fp8"] == "fnuz"
        stamp = 1000 * VERSION + 100 * self._is_nvidia + 10 * fnuz + FORMATS.index(self.format)
        header = numpy.array([stamp] + [0] * (HEADER // 8 - 1), "f8")
        words = numpy.ascontiguousarray(words, "u4").view("u1")
        blocks = numpy.concatenate([codes, words], -1) if self.has_nibbles else codes
        tail = numpy.pad(tail.astype("f4").ravel(), (0, -tail.size % 32))
        return numpy.concatenate([header.view("u1"), blocks.ravel(), tail.view("u1")])

    def dequantised(self, packed: Values, panel: int) -> Values:
        """64 rows, as float64."""
        size = self.steps * self.block_bytes
        blocks = packed[HEADER + panel * size :][:size].reshape(self.steps, self.block_bytes)
        tail = packed[HEADER + self.panels * size :].view("f4")
        tail = tail[panel * self.tail_shape[1] :][: self.tail_shape[1]].astype("f8")
        stored = blocks[:, : self.code_bytes]
        if self.has_nibbles:
            stored = numpy.stack([stored & 15, stored >> 4], -1).reshape(self.steps, PANEL * STEP)
        codes = stored[:, numpy.argsort(self.order())].reshape(self.steps, PANEL, STEP)
        words = numpy.ascontiguousarray(blocks[:, self.code_bytes :]).view("u4")[..., None]
        if self.format == "w4a16_g128":
            values = (codes.astype("f8") - (words & 255)) * (words >> 8 << 8).view("f4")
        elif self.format == "mxfp4":
            scales = words.view(ml_dtypes.float8_e8m0fnu).astype("f8")
            values = E2M1[codes] * scales.repeat(32, -1)
        else:
            values = codes.view(f8_type(self.target) if self.is_f8 else "i1").astype("f8")
            values *= tail[:, None, None] if self.format == "f8_block128" else tail[:, None]
        rows: Values = values.transpose(1, 0, 2).reshape(PANEL, self.steps * STEP)
        return rows[:, : self.k]


def _padded(values: Values, rows: int, columns: int, filler: float = 0) -> Values:
    widths = ((0, rows - values.shape[0]), (0, columns - values.shape[1]))
    return numpy.pad(values, widths, constant_values=filler)


def _packed(layout: Layout, data: Values, scales: Values, zeros: Values | None) -> Values:
    format, panels, steps = layout.format, layout.panels, layout.steps
    if layout.has_nibbles:
        codes = numpy.stack([data & 15, data >> 4], -1).reshape(layout.n, -1)[:, : layout.k]
    else:
        codes = data.astype(ml_dtypes.float8_e4m3fn if layout.is_f8 else "i1").view("u1")
    if layout.is_f8 and layout.target["fp8"] == "fnuz":
        codes = numpy.where(codes & 127 == 127, 128, numpy.where(codes == 128, 0, codes))
        scales = 2 * scales
    codes = _padded(codes, panels * PANEL, steps * STEP).reshape(panels, PANEL, steps, STEP)
    codes = codes.transpose(0, 2, 1, 3).reshape(panels, steps, PANEL * STEP)[..., layout.order()]

    words, tail = numpy.zeros((panels * PANEL, steps), "u4"), numpy.zeros(0)
    if format == "w4a16_g128":
        words[: layout.n] = scales.astype("f4").view("u4") | (8 if zeros is None else zeros)
    elif format == "mxfp4":
        words = numpy.ascontiguousarray(_padded(scales, panels * PANEL, 4 * steps, 127)).view("u4")
    elif format == "f8_block128":
        tail = scales.repeat(2, 0)[:panels]
    else:
        tail = _padded(scales, panels * PANEL, 1)
    if layout.has_nibbles:
        codes = codes[..., ::2] | codes[..., 1::2] << 4
    return layout.joined(codes, words.reshape(panels, PANEL, steps).transpose(0, 2, 1), tail)


def pack_weight(
    data: Values, scales: Values, zeros: Values | None, format: str, k: int, target: Target
) -> Values:
    layout = Layout(format, data.shape[1], k, target)
    each = zip(data, scales, [None] * len(data) if zeros is None else zeros, strict=True)
    return numpy.stack([_packed(layout, *tensors) for tensors in each])


def pack_weight_inputs(
    random: numpy.random.Generator, format: str, experts: int, n: int, k: int, **_: Any
) -> dict[str, Values]:
    """Every code of f8, with negative zero and NaN."""
    if format not in FORMATS[:2]:
        return {}
    return {"data": random.integers(0, 256, (experts, n, k), "u1").view(ml_dtypes.float8_e4m3fn)}


def random_weight(
    random: numpy.random.Generator, format: str, n: int, k: int, target: Target
) -> Values:
    """Packed, and of such a size that a product with values near 1 stays in f16's range."""
    layout = Layout(format, n, k, target)
    blocks = (layout.panels, layout.steps)
    codes = random.integers(0, 256, (*blocks, layout.code_bytes), "u1")
    if layout.is_f8:
        codes = codes & 0x9F | 0x20  # four binades, without zero or NaN
    if format == "mxfp4":
        words = random.integers(119, 124, (*blocks, 4 * PANEL), "u1")
        words[:, :, ::53] = 129  # these take the kernels' second way of scaling
        words = words.view("u4")
    else:
        scales = random.uniform(1 / 64, 1 / 8, (*blocks, PANEL)).astype(ml_dtypes.bfloat16)
        words = scales.astype("f4").view("u4") | random.integers(0, 16, scales.shape, "u4")
    tail = random.uniform(0.25, 1, layout.tail_shape) / (128 if format == "w8a16" else 1)
    if format == "f8_block128":
        tail = tail[numpy.arange(layout.panels) // 2]
    return layout.joined(codes, words, tail)


def scaled_gemm_inputs(
    random: numpy.random.Generator, format: str, n: int, k: int, target: Target, **_: Any
) -> dict[str, Values]:
    return {"weight": random_weight(random, format, n, k, target)}


def _activated(x: Values, activation: str) -> Any:
    if activation == "gelu":
        return x * (1 + numpy.vectorize(math.erf, otypes="d")(x / math.sqrt(2))) / 2
    if activation == "silu":
        return x * (1 + numpy.tanh(x / 2)) / 2
    return numpy.maximum(x, 0) if activation == "relu" else x


def scaled_gemm(
    x: Values,
    x_scales: Values | None,
    weight: Values,
    bias: Values | None,
    format: str,
    n: int,
    activation: str,
    dtype: Any,
    target: Target,
    **_: Any,
) -> dict[str, Values]:
    """Errors are shares of the root of the sum of the terms' squares, as signs are random."""
    m, k = x.shape
    layout = Layout(format, n, k, target)
    if x_scales is not None and layout.is_f8:
        x = x * (x_scales.repeat(STEP, 1)[:, :k] if format == "f8_block128" else x_scales)
    sums, squares = (numpy.zeros((m, layout.panels * PANEL)) for _ in range(2))
    x_squared = x * x
    for panel in range(layout.panels):
        rows, columns = (
            layout.dequantised(weight, panel).T,
            slice(panel * PANEL, (panel + 1) * PANEL),
        )
        sums[:, columns], squares[:, columns] = x @ rows, x_squared @ (rows * rows)
    share = (k + STEP) * 2.0**-22
    if layout.is_f8 and target["backend"] == "cuda":
        share += 2.0**-8  # its instructions keep about 14 bits of a sum
    if format == "w4a16_g128" and target["generation"] == "hopper":
        share += 2 * float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]
    sums = sums[:, :n] + (0 if bias is None else bias)
    error = 1.2 * share * numpy.sqrt(squares[:, :n]) + 1e-6 * abs(sums)
    return {"value": _activated(sums, activation), "error": error}


def quantize(x: Values, format: str, target: Target) -> tuple[Values, Values]:
    rows, columns = x.shape
    depth = STEP if format == "f8_block128" else columns
    blocks = _padded(abs(x), rows, columns + -columns % depth).reshape(rows, -1, depth)
    largest = float(ml_dtypes.finfo(f8_type(target)).max)  # type: ignore[no-untyped-call]
    scales = blocks.max(-1) / largest
    return x / scales.repeat(depth, 1)[:, :columns], scales
