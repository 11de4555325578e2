"""A declared epilogue in float64, on intervals.

Each value is the interval in which a right kernel's value lies. It starts as the sum's error bound,
and each step adds its own rounding. So the bound follows the expression: it vanishes where a clamp
holds, and where a condition could go either way, it spans both.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import ml_dtypes
import numpy
from numpy.typing import NDArray

from tilewright.dtypes import Dtype, stored_as
from tilewright.model.formula import ROUNDINGS, Step
from tilewright.run.arrays import numpy_dtype
from tilewright.verify.guarded import Mismatch
from tilewright.verify.numerics import Reals, is_integer

_ULP, _TINY = 2.0**-23, 2.0**-126  # of f32; fast functions flush what is smaller


class Interval(NamedTuple):
    """Where a value can only be NaN, `low` and `high` are."""

    low: Any
    high: Any
    may_be_nan: Any = numpy.False_


class _Truth(NamedTuple):
    may_hold: Any
    may_fail: Any


def _sigmoid(x: Reals) -> Any:
    return 1 / (1 + numpy.exp(-x))


def gelu(x: Reals) -> Any:
    return x * numpy.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2


def _gelu_tanh(x: Reals) -> Any:
    return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


class _Function(NamedTuple):
    exact: Callable[[Reals], Any]
    turn: float | None = None  # the one place where it stops falling, or starts to have a value
    # The device's error in ulps of f32, from the argument's and the value's magnitudes.
    error: Callable[[Reals, Reals], Any] | None = None


# An exponential's argument is rounded first, which costs about as many ulps as it is large.
_FUNCTIONS = {
    "negate": _Function(operator.neg),
    "relu": _Function(lambda x: numpy.maximum(x, 0)),
    "abs": _Function(abs, 0),
    "round": _Function(numpy.rint),
    "sqrt": _Function(numpy.sqrt, 0),
    "exp": _Function(numpy.exp, None, lambda x, y: (4 + 2 * x.clip(0, 128)) * y),
    "log": _Function(numpy.log, 0, lambda x, y: 4 * y),
    "sigmoid": _Function(_sigmoid, None, lambda x, y: (6 + 2 * x.clip(0, 128)) * y),
    "tanh": _Function(numpy.tanh, None, lambda x, y: 32 * y),
    "gelu": _Function(gelu, -0.7517915247, lambda x, y: 6 * x),
    "gelu_tanh": _Function(_gelu_tanh, -0.7524614220, lambda x, y: 8 * x),
    "silu": _Function(lambda x: x * _sigmoid(x), -1.2784645428, lambda x, y: 8 * x),
}
_OF_TWO: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"min": numpy.minimum, "max": numpy.maximum},
}


def rounded(values: Any, dtype: Dtype) -> Any:
    """As a kernel stores them: integers and 8-bit floats saturate, and NaN is the integer 0."""
    kind = numpy_dtype(dtype)
    values = numpy.asarray(values, numpy.float64)
    if is_integer(dtype):
        limits = numpy.iinfo(kind)
        return numpy.nan_to_num(numpy.rint(values).clip(limits.min, limits.max))
    if dtype.bytes == 1:
        largest = float(ml_dtypes.finfo(kind).max)  # type: ignore[no-untyped-call]
        values = values.clip(-largest, largest)
    with numpy.errstate(over="ignore", invalid="ignore"):
        narrow = values.astype(numpy.float32) if dtype.bytes < 8 else values
        return narrow.astype(kind).astype(numpy.float64)


def stored(value: Interval, dtype: Dtype) -> Interval:
    low, high = rounded(value.low, dtype), rounded(value.high, dtype)
    if not is_integer(dtype):
        return Interval(low, high, value.may_be_nan)
    zero = numpy.where(value.may_be_nan, 0, numpy.nan)
    return Interval(numpy.fmin(low, zero), numpy.fmax(high, zero))


@numpy.errstate(all="ignore")
def evaluate(
    steps: Sequence[Step], x: Interval, inputs: Sequence[Any], out_dtype: Dtype, fp8: str
) -> Interval:
    """The result, rounded to its type. The inputs broadcast against x."""
    real = numpy.float64 if out_dtype.name in ("f64", "i32") else numpy.float32

    def exactly(value: Any) -> Interval:
        wide = numpy.asarray(value).astype(numpy.float64).astype(real).astype(numpy.float64)
        return Interval(wide, wide, numpy.isnan(wide))

    def perhaps_rounded(value: Interval) -> Interval:
        """A fused multiply-add rounds once where two operations would round twice."""
        if real is numpy.float64:
            return _widened(value, *(abs(end) * 2.0**-52 for end in value[:2]))
        ends = (value.low, value.high, exactly(value.low).low, exactly(value.high).low)
        return _hull(ends, value.may_be_nan)

    values: list[Any] = []
    for operation, places, number in steps:
        operands = [values[place] for place in places]
        value: Interval | _Truth
        if operation == "sum":
            value = perhaps_rounded(x)
        elif operation in ("input", "constant"):
            value = exactly(inputs[int(number)] if operation == "input" else number)
        elif operation in ROUNDINGS:
            value = stored(operands[0], stored_as(ROUNDINGS[operation], fp8))
        elif operation in _FUNCTIONS:
            value = perhaps_rounded(_of_one(_FUNCTIONS[operation], *operands))
        elif operation in _OF_TWO:
            value = perhaps_rounded(_of_two(operation, *operands))
        elif operation == "select":
            value = _selected(*operands)
        else:
            value = _condition(operation, operands)
        values.append(value)
    return stored(values[-1], out_dtype)


def check_within(actual: NDArray[Any], expected: Interval) -> None:
    got = actual.astype(numpy.float64)
    low, high, may_be_nan = (numpy.broadcast_to(each, got.shape) for each in expected)
    wrong = ~numpy.where(numpy.isnan(got), may_be_nan, (low <= got) & (got <= high))
    if wrong.any():
        first = tuple(int(i) for i in numpy.argwhere(wrong)[0])
        raise Mismatch(
            f"{wrong.sum()} of {wrong.size} values are wrong; at {first} it gave {got[first]:.9g} "
            f"for a value from {low[first]:.9g} to {high[first]:.9g}"
        )


def _hull(values: Sequence[Any], may_be_nan: Any) -> Interval:
    low = high = numpy.nan
    for value in values:
        low, high = numpy.fmin(low, value), numpy.fmax(high, value)
        may_be_nan = may_be_nan | numpy.isnan(value)
    return Interval(low, high, may_be_nan)


def _widened(value: Interval, down: Any, up: Any) -> Interval:
    low = numpy.where(numpy.isinf(value.low), value.low, value.low - down)
    high = numpy.where(numpy.isinf(value.high), value.high, value.high + up)
    return Interval(low, high, value.may_be_nan)


def _of_one(function: _Function, x: Interval) -> Interval:
    places = [x.low, x.high]
    if function.turn is not None:
        places.append(numpy.clip(function.turn, x.low, x.high))
    ends: list[Any] = []
    for place in map(numpy.asarray, places):
        value = function.exact(place)
        error = function.error(abs(place), abs(value)) * _ULP + _TINY if function.error else 0
        ends += _widened(Interval(value, value), error, error)[:2]
    return _hull(ends, x.may_be_nan)


def _of_two(operation: str, a: Interval, b: Interval) -> Interval:
    corners = [_OF_TWO[operation](*pair) for pair in product(a[:2], b[:2])]
    value = _hull(corners, a.may_be_nan | b.may_be_nan)
    if operation != "/":
        return value
    # A divisor that may be zero, of either sign, bounds nothing.
    has_pole = (b.low <= 0) & (b.high >= 0) & ~numpy.isnan(a.low)
    return Interval(
        numpy.where(has_pole, -math.inf, value.low),
        numpy.where(has_pole, math.inf, value.high),
        value.may_be_nan | has_pole & (a.low <= 0) & (a.high >= 0),
    )


def _selected(test: _Truth, yes: Interval, no: Interval) -> Interval:
    ends = [
        numpy.where(possible, end, numpy.nan)
        for possible, branch in zip(test, (yes, no), strict=True)
        for end in branch[:2]
    ]
    may_be_nan = test.may_hold & yes.may_be_nan | test.may_fail & no.may_be_nan
    return _hull(ends, may_be_nan)._replace(may_be_nan=may_be_nan)


def _condition(operation: str, operands: Sequence[Any]) -> _Truth:
    a, b = operands[0], operands[-1]
    match operation:
        case "not":
            return _Truth(a.may_fail, a.may_hold)
        case "and":
            return _Truth(a.may_hold & b.may_hold, a.may_fail | b.may_fail)
        case "or":
            return _Truth(a.may_hold | b.may_hold, a.may_fail & b.may_fail)
        case ">" | ">=":
            return _condition(operation.replace(">", "<"), [b, a])
        case "!=":
            return _condition("not", [_condition("==", operands)])
        case "==":
            return _condition("and", [_condition("<=", [a, b]), _condition("<=", [b, a])])
    holds = operator.lt if operation == "<" else operator.le
    return _Truth(holds(a.low, b.high), ~holds(a.high, b.low) | a.may_be_nan | b.may_be_nan)
