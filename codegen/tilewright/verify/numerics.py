"""Test data, and the comparison with a reference. docs/correctness.md derives the bounds."""

from __future__ import annotations

import math
from typing import Any

import ml_dtypes
import numpy
from numpy.typing import NDArray

from tilewright.dtypes import Dtype
from tilewright.run.arrays import Shape, numpy_dtype
from tilewright.run.library import Library
from tilewright.verify.guarded import Mismatch

Reals = NDArray[numpy.float64]
BLOCK = 1_000_003  # random elements, repeated to fill a large input


def is_integer(dtype: Dtype) -> bool:
    return dtype.name.startswith(("i", "u"))


def sample(random: numpy.random.Generator, shape: Shape, dtype: Dtype, exact: bool) -> NDArray[Any]:
    """No value is near zero, so every term that is dropped or repeated shows in the result."""
    signs = random.choice([-1, 1], shape)
    if exact:
        values = signs * random.integers(1, 3, shape)
    elif dtype.name == "u8":
        values = random.integers(1, 256, shape)
    elif is_integer(dtype):
        values = signs * random.integers(1, 128, shape) - (signs < 0)
    else:
        values = signs * random.uniform(0.5, 1, shape)
    return numpy.asarray(values, numpy.float64).astype(numpy_dtype(dtype))


def sum_epsilon(dtype: Dtype) -> float:
    """One unit in the accumulator's last place, not a half: matrix units may truncate."""
    return 0 if is_integer(dtype) else 2.0**-52 if dtype.name == "f64" else 2.0**-23


def adds_inexactly(library: Library, target: str, dtype: Dtype) -> bool:
    """Whether a sum of products of small integers may be off. RDNA3's WMMA and dot2 give 1 + 2^-23
    for 1, and RDNA4's are not known to do better. Neither multiplies f32 or f64."""
    generation = library.manifest["targets"][library.targets.index(target)]["generation"]
    return generation in ("rdna3", "rdna4") and dtype.bytes < 4 and not is_integer(dtype)


def integer_drift(terms: int, peak: float) -> float:
    """How far such a target may take a sum of small integers of random signs, if the largest of the
    results is `peak`. Each term may cost a unit in the last place of a typical partial sum."""
    return max(0.25, terms * 2.0**-23 * max(4 * math.sqrt(terms), peak / 2))


def product_error(terms: int, dtype: Dtype, inexact: bool = False) -> float:
    """The error of a sum of products in any order, as a share of the sum of their magnitudes."""
    roundings = terms + 128 * inexact  # there, even the zeros that fill up a K tile may round
    return roundings * sum_epsilon(dtype) + (2.0**-9 if dtype.name == "tf32" else 0)


@numpy.errstate(invalid="ignore", over="ignore")
def compare(actual: NDArray[Any], reference: Reals, bound: Reals | None, dtype: Dtype) -> None:
    """`bound` is the error allowed before rounding to `dtype`. None asks for the very value."""
    got = actual.astype(numpy.float64)
    if bound is None:
        reference = reference.astype(actual.dtype).astype(numpy.float64)
        allowed = numpy.zeros_like(reference)
    elif is_integer(dtype):
        allowed = bound + 0.5
    else:
        limits = ml_dtypes.finfo(actual.dtype)  # type: ignore[no-untyped-call]
        rounding = (abs(reference) + bound) * float(limits.eps) / 2
        allowed = bound + rounding + float(limits.smallest_subnormal)
    both_nan = numpy.isnan(got) & numpy.isnan(reference)
    # An infinite reference has an infinite bound, which must not let everything through.
    near = numpy.isfinite(reference) & (abs(got - reference) <= allowed)
    if bound is not None and not is_integer(dtype):
        # A finite reference may be too large for the type.
        furthest = reference + numpy.copysign(bound, got)
        near |= (
            numpy.isinf(got) & (furthest.astype(actual.dtype) == actual) & numpy.isfinite(reference)
        )
    wrong = ~((got == reference) | both_nan | near)
    if wrong.any():
        first = tuple(int(i) for i in numpy.argwhere(wrong)[0])
        raise Mismatch(
            f"{wrong.sum()} of {wrong.size} values are wrong; at {first} it gave {got[first]:.9g} "
            f"for {reference[first]:.9g}, and may be off by {allowed[first]:.3g}"
        )
