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
    _, k, n = _shape("weights", weights, "[E, K, N]")
    _check_activations(x, k)
    _check_order({"weights": weights})
    return op(x, weights, ends, n, **options)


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
    _check_activations(x, hidden)
    _check_order({"gate_up": gate_up, "down": down})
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
    library, format, dtype = op.library, weights[0].format, _check_activations(x, k)
    target = library.target_of(x, options.get("instance"))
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
        if any(
            (each.params["dtype"], each.params["format"]) == (dtype, format)
            for each in library.instances(op=name)
        ):
            raise
        raise Unsupported(
            f"{library.name} has no {name} for {dtype} and {format}; add "
            f"`- {{op: {name}, dtype: {dtype}, format: {format}}}` to its spec"
        ) from None


def _check_activations(x: Array, k: int) -> str:
    """Returns their type."""
    view = _view(x)
    if view.dtype.name not in ("f16", "bf16"):
        raise InvalidProblem(f"x is {view.dtype.name}, and must be f16 or bf16")
    if view.shape[-1:] != (k,):
        raise InvalidProblem(
            f"x has the shape {view.shape}, and must be [..., {k}] for these weights"
        )
    return view.dtype.name


def _check_order(weights: dict[str, Array]) -> None:
    """No spec holds an instance for other strides, so this says what to do in its place."""
    views = [_view(each) for each in weights.values()]
    for axis in (1, 2):
        if all(v.strides[axis] == 1 or v.shape[axis] == 1 or 0 in v.shape for v in views):
            return
    raise InvalidProblem(
        f"{' and '.join(weights)} must be contiguous along the last axis, or along the one before "
        f"it, not with the strides {' and '.join(str(v.strides) for v in views)}; make a copy"
    )


def _view(array: Array) -> View:
    return framework_of(array.__class__).view(array)


def _shape(name: str, weights: Weights, spelt: str) -> tuple[int, ...]:
    shape = weights.shape if isinstance(weights, PackedWeight) else _view(weights).shape
    if len(shape) != 3:
        raise InvalidProblem(f"{name} has the shape {shape}, and must be {spelt}")
    return shape
