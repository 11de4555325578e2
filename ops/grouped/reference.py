"""What `check` and `tune` run the grouped ops on, and compare them with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy
from numpy.typing import NDArray
from tilewright.ops.scaled.reference import Layout, Target, random_weight

Array = NDArray[Any]
Random = numpy.random.Generator

# What f32 may lose of a sum, as a share of the sum of its terms' sizes.
SUMMING = 2.0**-19
# Errors of unrelated roundings add up as squares. This many times that is nine standard deviations.
SPREAD = 4


def _groups(ends: Array, rows: int) -> Iterator[tuple[int, slice]]:
    begin = 0
    for group, given in enumerate(ends.tolist()):
        end = min(max(given, begin), rows)
        if end > begin:
            yield group, slice(begin, end)
        begin = end


def _unpacked(row: Array, format: str, n: int, k: int, target: Target) -> Array:
    """One expert's N x K matrix, from its row of bytes."""
    layout = Layout(format, n, k, target)
    panels = [layout.dequantised(row[0], panel) for panel in range(layout.panels)]
    return numpy.concatenate([numpy.zeros((0, k)), *panels])[:n]


def grouped_gemm(
    x: Array, weights: Array, ends: Array, n: int, format: str, target: Target, **_: Any
) -> dict[str, Array]:
    y, sizes = numpy.zeros((2, len(x), n))
    for group, rows in _groups(ends, len(x)):
        matrix = weights[group]
        if format != "dense":
            matrix = _unpacked(matrix, format, n, x.shape[1], target).T
        y[rows], sizes[rows] = x[rows] @ matrix, abs(x[rows]) @ abs(matrix)
    return {"value": y, "error": SUMMING * sizes}


def moe(
    x: Array,
    gate_up: Array,
    down: Array,
    expert_ids: Array,
    expert_weights: Array,
    intermediate: int,
    format: str,
    dtype: Any,
    target: Target,
    **_: Any,
) -> dict[str, Array]:
    """The error allows for rounding each expert's activations, and its output, to `dtype`."""
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]

    def rounding(values: Array) -> Array:
        sizes: Array = numpy.maximum(abs(values), float(limits.smallest_normal))
        return float(limits.eps) / 2 * sizes

    y, error = numpy.zeros((2, *x.shape))
    for expert in numpy.intersect1d(expert_ids, numpy.arange(len(down))):
        tokens, choices = numpy.nonzero(expert_ids == expert)
        first, second = gate_up[expert], down[expert]
        if format != "dense":
            first = _unpacked(first, format, 2 * intermediate, x.shape[1], target)
            second = _unpacked(second, format, x.shape[1], intermediate, target)
        gate, up = numpy.split(x[tokens] @ first.T, 2, axis=1)
        gate_size, up_size = numpy.split(abs(x[tokens]) @ abs(first).T, 2, axis=1)
        activations = gate * (1 + numpy.tanh(gate / 2)) / 2 * up
        slack = rounding(activations) + SUMMING * (gate_size * abs(up) + abs(gate) * up_size)
        outputs = activations @ second.T
        carried = SPREAD * numpy.sqrt(slack**2 @ second.T**2)
        weights = expert_weights[tokens, choices, None]
        numpy.add.at(y, tokens, weights * outputs)
        numpy.add.at(error, tokens, abs(weights) * (carried + 1.01 * rounding(outputs)))
    return {"value": y, "error": error}


def _popularity(random: Random, experts: int) -> Array:
    """As a router gives it: some experts get several times the mean."""
    shares: Array = random.gamma(2, size=experts)
    return shares / float(shares.sum())


def _packed(random: Random, count: int, format: str, n: int, k: int, target: Target) -> Array:
    """Seven different ones are enough to tell each expert from its neighbours."""
    few = numpy.stack([random_weight(random, format, n, k, target) for _ in range(7)])
    return few[numpy.arange(count) % 7, None]


def grouped_gemm_inputs(
    random: Random, m: int, k: int, groups: int, n: int, format: str, target: Target, **_: Any
) -> dict[str, Array]:
    """A few rows are left past the last end."""
    inputs = {}
    if groups:
        inputs["ends"] = random.multinomial(
            m - min(m // 16, 20), _popularity(random, groups)
        ).cumsum()
    if format != "dense":
        inputs["weights"] = _packed(random, groups, format, n, k, target)
    return inputs


def moe_inputs(
    random: Random,
    tokens: int,
    hidden: int,
    experts: int,
    top_k: int,
    intermediate: int,
    format: str,
    target: Target,
    **_: Any,
) -> dict[str, Array]:
    """A few ids name no expert. x is small enough that f16 holds what follows from it."""
    shape = (tokens, top_k)
    ids = random.choice(experts, shape, p=_popularity(random, experts)) if experts else -1
    strays = random.choice([-1, experts, -(2**31), 2**31 - 1], shape)
    is_stray = numpy.arange(tokens * top_k).reshape(shape) % 31 == 7
    inputs = {
        "x": random.standard_normal((tokens, hidden), numpy.float32) / max(hidden, 1) ** 0.5,
        "expert_ids": numpy.where(is_stray, strays, ids),
        "expert_weights": random.uniform(0.1, 1, shape),
    }
    if format != "dense":
        inputs["gate_up"] = _packed(random, experts, format, 2 * intermediate, hidden, target)
        inputs["down"] = _packed(random, experts, format, hidden, intermediate, target)
    return inputs
