"""`lib.grouped_gemm` and `lib.moe`, whose weights are arrays or what `pack_weight` returns."""

from __future__ import annotations

from typing import Any, TypeAlias

from tilewright.ops.scaled.weight import CHECKED, PackedWeight

from tilewright.errors import InvalidProblem, Unsupported
from tilewright.run.arrays import Array, View, framework_of

Weights: TypeAlias = Array | PackedWeight


def grouped_gemm(op: Any, x: Array, weights: Weights, ends: Array, **options: Any) -> Array:
    """Rows ends[e - 1] to ends[e] of x, times weights[e]. Rows past the last end give zeros."""
    if isinstance(weights, PackedWeight):
        _, n, k = _shape("weights", weights, "[E, N, K]")
        return _with_packed(op, x, [weights], [ends], n, k, options)
    return op(x, weights, ends, _shape("weights", weights, "[E, K, N]")[2], **options)


def moe(
    op: Any,
    x: Array,
    gate_up: Weights,
    down: Weights,
    expert_ids: Array,
    expert_weights: Array,
    **options: Any,
) -> Array:
    """For each token, the sum over its experts of weight * down(silu(gate(x)) * up(x))."""
    experts, hidden, intermediate = shape = _shape("down", down, "[E, H, I]")
    given, wanted = _shape("gate_up", gate_up, "[E, 2 * I, H]"), (experts, 2 * intermediate, hidden)
    if given != wanted:
        raise InvalidProblem(
            f"gate_up has the shape {given}, and must be [E, 2 * I, H], which is {wanted} where "
            f"down has the shape {shape}"
        )
    formats = [
        each.format if isinstance(each, PackedWeight) else "dense" for each in (gate_up, down)
    ]
    if formats[0] != formats[1]:
        raise InvalidProblem(f"gate_up and down must have one format, not {' and '.join(formats)}")
    routing = [expert_ids, expert_weights]
    if isinstance(down, PackedWeight):
        return _with_packed(op, x, [gate_up, down], routing, intermediate, hidden, options)
    return op(x, gate_up, down, *routing, intermediate, **options)


def _with_packed(
    op: Any,
    x: Array,
    weights: list[PackedWeight],
    others: list[Array],
    n: int,
    k: int,
    options: dict[str, Any],
) -> Array:
    view, library, format = _view(x), op.library, weights[0].format
    dtype, target = view.dtype.name, library.target_of(x, options.get("instance"))
    if view.shape[-1:] != (k,):
        raise InvalidProblem(
            f"x has the shape {view.shape}, and must be [..., {k}] for these weights"
        )
    for weight in weights:
        weight.check_usable(library, target)
        if weight.dtype not in (None, dtype):
            raise InvalidProblem(f"x is {dtype}, and must be {weight.dtype}, as the scales were")
    try:
        return op(
            x, *(each.data[:, None] for each in weights), *others, n, format, CHECKED, **options
        )
    except Unsupported:
        name = op.problems.op.name
        if dtype not in ("f16", "bf16") or any(
            (each.params["dtype"], each.params["format"]) == (dtype, format)
            for each in library.instances(op=name)
        ):
            raise
        raise Unsupported(
            f"{library.name} has no {name} for {dtype} and {format}; add "
            f"`- {{op: {name}, dtype: {dtype}, format: {format}}}` to its spec"
        ) from None


def _view(array: Array) -> View:
    return framework_of(array.__class__).view(array)


def _shape(name: str, weights: Weights, spelt: str) -> tuple[int, ...]:
    shape = weights.shape if isinstance(weights, PackedWeight) else _view(weights).shape
    if len(shape) != 3:
        raise InvalidProblem(f"{name} has the shape {shape}, and must be {spelt}")
    return shape
