"""Attention in float64, with the error that a kernel's roundings may cause."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import ml_dtypes
import numpy
from numpy.typing import NDArray

Reals = NDArray[numpy.float64]

_MOST_SCORES = 1 << 24  # of a larger problem, only a sample of the rows is computed
_F32_STEP = 2.0**-23


def ragged_starts(
    random: numpy.random.Generator, seq_q: int, seq_k: int, starts: int, **_: float
) -> dict[str, Any]:
    def cuts(total: int) -> Any:
        inner = numpy.sort(random.integers(0, total, max(starts - 2, 0), endpoint=True))
        return numpy.array([0, *inner, total])[-starts:]

    return {"starts_q": cuts(seq_q), "starts_k": cuts(seq_k)} if starts else {}


def _sequences(
    seq_q: int, seq_k: int, starts_q: Any, starts_k: Any
) -> Iterator[tuple[range, range]]:
    if starts_q is None:
        starts_q, starts_k = (0, seq_q), (0, seq_k)
    for queries, keys in zip(pairwise(starts_q), pairwise(starts_k), strict=True):
        yield range(*queries), range(*keys)


@numpy.errstate(divide="ignore", invalid="ignore")
def attention(
    q: Reals,
    k: Reals,
    v: Reals,
    dtype: Any,
    bias: Reals | None = None,
    bias_f32: Reals | None = None,
    sinks: Reals | None = None,
    starts_q: Any = None,
    starts_k: Any = None,
    causal: int = 0,
    window: int = 0,
    scale: float = 0,
    softcap: float = 0,
    return_lse: int = 0,
    **_: int,
) -> tuple[dict[str, Reals], dict[str, Reals] | None]:
    (batch, heads, seq_q, dim), seq_k = q.shape, k.shape[2]
    scale, bias = scale or dim**-0.5, bias_f32 if bias is None else bias
    rounding = float(ml_dtypes.finfo(dtype).eps) / 2  # type: ignore[no-untyped-call]
    stride = batch * heads * seq_q * seq_k // _MOST_SCORES | 1

    o, lse = numpy.zeros((*q.shape[:3], v.shape[3])), numpy.zeros(q.shape[:3])
    o_error, lse_error = numpy.zeros_like(o), numpy.zeros_like(lse)
    for b, h in numpy.ndindex(batch, heads):
        sink, shared = -numpy.inf if sinks is None else sinks[h], h // (heads // k.shape[1])
        lse[b, h], lse_error[b, h] = sink, 1e-5
        for queries, keys in _sequences(seq_q, seq_k, starts_q, starts_k):
            o_error[b, h, queries] = lse_error[b, h, queries] = numpy.inf
            lse[b, h, queries] = 0
            rows = numpy.array(queries[(b * heads + h) % stride :: stride], int)
            columns = slice(keys.start, keys.stop)
            own_q, own_k, own_v = q[b, h, rows], k[b, shared, columns], v[b, shared, columns]

            scores = scale * own_q @ own_k.T
            if softcap:
                scores = softcap * numpy.tanh(scores / softcap)
            if bias is not None:
                scores += bias[b, h, rows, columns]
            if causal:
                age = (rows - queries.stop)[:, None] - (numpy.array(keys) - keys.stop)
                scores[(age < 0) | (age >= (window or seq_k))] = -numpy.inf
            most = numpy.maximum(scores.max(1, initial=-numpy.inf), sink)
            most[most == -numpy.inf] = 0
            weights = numpy.exp(scores - most[:, None])
            total = weights.sum(1) + numpy.exp(sink - most)
            weights /= numpy.where(total == 0, 1, total)[:, None]
            o[b, h, rows], lse[b, h, rows] = weights @ own_v, most + numpy.log(total)

            # In f32: the sums behind a score, the exponential, and the sums over the keys.
            terms = abs(scale) * abs(own_q) @ abs(own_k).max(0, initial=0)
            slack = _F32_STEP * (dim / 4 * terms + 4 * (abs(most) + softcap) + len(keys) / 8 + 128)
            # The weights are rounded to 16 bits, each on its own, so their errors add in squares.
            magnitude, spread = weights @ abs(own_v), numpy.sqrt(weights**2 @ own_v**2)
            o_error[b, h, rows] = (
                rounding * numpy.minimum(magnitude, 4 * spread) + slack[:, None] * magnitude
            )
            lse_error[b, h, rows] = slack
    return {"value": o, "error": o_error}, (
        {"value": lse, "error": lse_error} if return_lse else None
    )
