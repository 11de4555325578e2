"""Attention's gradients in float64, with the error that a kernel's roundings may cause."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import ml_dtypes
import numpy
from numpy.typing import NDArray

Reals = NDArray[numpy.float64]
Indices = NDArray[numpy.int64]

_MOST_SCORES = 1 << 24  # of a larger problem, only a sample of the rows is computed
_F32_STEP, _F32_LEAST = 2.0**-23, 2.0**-126


class _Sequence(NamedTuple):
    """One head of one sequence."""

    batch: int
    head: int
    kv_head: int
    queries: Indices
    keys: Indices


class _Forward(NamedTuple):
    q: Reals
    k: Reals
    bias: Reals | None
    starts_q: Any
    starts_k: Any
    causal: float
    window: float
    scale: float
    softcap: float

    @property
    def stride(self) -> int:
        return int(self.q[..., 0].size * self.k.shape[2] // _MOST_SCORES | 1)

    def sequences(self) -> Iterator[_Sequence]:
        (batch, heads, seq_q, _), (_, kv_heads, seq_k, _) = self.q.shape, self.k.shape
        starts = (0, seq_q), (0, seq_k)
        cuts = starts if self.starts_q is None else (self.starts_q, self.starts_k)
        for b, h in numpy.ndindex(batch, heads):
            for queries, keys in zip(*map(pairwise, cuts), strict=True):
                if queries[0] < queries[1] and keys[0] < keys[1]:
                    shared = h // (heads // kv_heads)
                    yield _Sequence(b, h, shared, numpy.arange(*queries), numpy.arange(*keys))

    def scores(self, at: _Sequence, rows: Indices, columns: Indices) -> tuple[Reals, Any]:
        """Some of the scores, and the soft cap's slope at them."""
        q, k = self.q[at.batch, at.head, rows], self.k[at.batch, at.kv_head, columns]
        scores, slope = self.scale * q @ k.T, 1.0
        if self.softcap:
            tangent = numpy.tanh(scores / self.softcap)
            scores, slope = self.softcap * tangent, 1 - tangent**2
        if self.bias is not None:
            scores += self.bias[at.batch, at.head][numpy.ix_(rows, columns)]
        if self.causal:
            age = (rows - at.queries[-1])[:, None] - (columns - at.keys[-1])
            scores[(age < 0) | (age >= (self.window or numpy.inf))] = -numpy.inf
        return scores, slope


def forward_results(random: numpy.random.Generator, **numbers: Any) -> dict[str, Any]:
    """Inputs that f16 and bf16 hold exactly, with o and lse. A large problem guesses lse."""
    batch, heads, seq_q, seq_k = (numbers[name] for name in ("batch", "heads", "seq_q", "seq_k"))

    def exact(*shape: int) -> Any:
        return random.integers(-64, 64, shape, numpy.int8, endpoint=True) / numpy.float32(32)

    def cuts(total: int) -> Any:
        inner = numpy.sort(random.integers(0, total, max(numbers["starts"] - 2, 0), endpoint=True))
        return numpy.array([0, *inner, total])[-numbers["starts"] :]

    made = {
        "q": exact(batch, heads, seq_q, numbers["dim_qk"]),
        "k": exact(batch, numbers["kv_heads"], seq_k, numbers["dim_qk"]),
        "v": exact(batch, numbers["kv_heads"], seq_k, numbers["dim_v"]),
        "sinks": exact(heads),
    }
    if numbers["has_starts_q"]:
        made |= {"starts_q": cuts(seq_q), "starts_k": cuts(seq_k)}
    if numbers["has_bias"] or numbers["has_bias_f32"]:
        made["bias"] = made["bias_f32"] = exact(batch, heads, seq_q, seq_k)
    forward = _Forward(
        made["q"],
        made["k"],
        made.get("bias"),
        made.get("starts_q"),
        made.get("starts_k"),
        numbers["causal"],
        numbers["window"],
        numbers["scale"] or numbers["dim_qk"] ** -0.5,
        numbers["softcap"],
    )
    if forward.stride > 1:
        return made | {"lse": numpy.full((batch, heads, seq_q), numpy.log(seq_k) + 1)}

    sinks = made["sinks"] if numbers["has_sinks"] else numpy.full(heads, -numpy.inf)
    o = numpy.zeros((batch, heads, seq_q, numbers["dim_v"]))
    lse = numpy.zeros(o.shape[:3]) + sinks[:, None]
    for at in forward.sequences():
        scores, own = forward.scores(at, at.queries, at.keys)[0], (at.batch, at.head, at.queries)
        lse[own] = numpy.logaddexp(lse[own], numpy.logaddexp.reduce(scores, axis=1))
        o[own] = _weights(scores, lse[own]) @ made["v"][at.batch, at.kv_head, at.keys]
    return made | {"o": o, "lse": lse}


@numpy.errstate(invalid="ignore")
def _weights(scores: Reals, lse: Reals) -> Reals:
    return numpy.where(scores == -numpy.inf, 0, numpy.exp(scores - lse[:, None]))


def _product(left: Reals, slack: Reals, right: Reals, dtype: Any) -> Reals:
    """left @ right and its error, if `left` is off by `slack` and is then rounded to `dtype`."""
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    rounding = numpy.maximum(float(limits.eps) * abs(left), float(limits.smallest_subnormal)) / 2
    rounding[left == 0] = 0
    # Each value is rounded on its own, so those errors add in squares.
    error = numpy.minimum(rounding @ abs(right), 4 * numpy.sqrt(rounding**2 @ right**2))
    error += (slack + _F32_STEP * (len(right) / 8 + 16) * abs(left)) @ abs(right)
    return numpy.stack([left @ right, error])


def attention_bwd(
    d_o: Reals,
    q: Reals,
    k: Reals,
    v: Reals,
    o: Reals,
    lse: Reals,
    dtype: Any,
    bias: Reals | None = None,
    bias_f32: Reals | None = None,
    starts_q: Any = None,
    starts_k: Any = None,
    causal: int = 0,
    window: int = 0,
    scale: float = 0,
    softcap: float = 0,
    **_: Any,
) -> tuple[dict[str, Reals], ...]:
    """The sinks act only through o and lse."""
    scale, bias = scale or q.shape[3] ** -0.5, bias_f32 if bias is None else bias
    forward = _Forward(q, k, bias, starts_q, starts_k, causal, window, scale, softcap)

    def factors(at: _Sequence, rows: Indices, columns: Indices) -> tuple[Reals, ...]:
        """The weights and the scaled scores' gradients, each followed by its error in f32."""
        own, other = (at.batch, at.head, rows), (at.batch, at.kv_head, columns)
        scores, slope = forward.scores(at, rows, columns)
        p = _weights(scores, lse[own])
        terms = abs(scale) * abs(q[own]) @ abs(k[other]).T
        total = abs(numpy.where(numpy.isfinite(lse[own]), lse[own], 0))[:, None]
        p_error = p * _F32_STEP * (q.shape[3] / 4 * terms + 4 * (total + softcap) + 128)
        p_error += _F32_LEAST * (p > 0)  # the GPUs' exponentials give no subnormal
        dp = d_o[own] @ v[other].T - (d_o[own] * o[own]).sum(1, keepdims=True)
        dp_terms = abs(d_o[own]) @ abs(v[other]).T + abs(d_o[own] * o[own]).sum(1, keepdims=True)
        ds_error = p_error * abs(dp) + p * _F32_STEP * v.shape[3] / 4 * dp_terms
        return p, p_error, p * dp * slope, ds_error + _F32_LEAST * (p > 0)

    # Each holds the value and the error.
    dq, dk, dv = (numpy.zeros((2, *each.shape)) for each in (q, k, v))
    scales, stride = numpy.array([scale, abs(scale)])[:, None, None], forward.stride
    for at in forward.sequences():
        b, h, shared = at[:3]
        rows, columns = at.queries[h % stride :: stride], at.keys[shared % stride :: stride]
        dq[1, b, h, numpy.setdiff1d(at.queries, rows)] = numpy.inf
        left_out = numpy.setdiff1d(at.keys, columns)
        dk[1, b, shared, left_out] = dv[1, b, shared, left_out] = numpy.inf

        p, p_error, ds, ds_error = factors(at, rows, at.keys)
        dq[:, b, h][:, rows] = scales * _product(ds, ds_error, k[b, shared, at.keys], dtype)
        if stride > 1:
            p, p_error, ds, ds_error = factors(at, at.queries, columns)
        own = b, h, at.queries
        dk[:, b, shared][:, columns] += scales * _product(ds.T, ds_error.T, q[own], dtype)
        dv[:, b, shared][:, columns] += _product(p.T, p_error.T, d_o[own], dtype)
    return tuple({"value": value, "error": error} for value, error in (dq, dk, dv))
