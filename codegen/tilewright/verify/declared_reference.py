"""The test data and the reference of an op with `arguments`, and the comparison."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from tilewright.declaration import Declaration, Number, Tensor
from tilewright.dtypes import Dtype
from tilewright.errors import Place, SpecError, TilewrightError, unknown
from tilewright.model.program import evaluate
from tilewright.run.arrays import Shape, View, numpy_dtype
from tilewright.run.scripts import function_of, running
from tilewright.verify.guarded import Mismatch
from tilewright.verify.numerics import BLOCK, compare, is_integer, sample

TOLERANCE, F64_TOLERANCE = 1e-5, 1e-12


class Expected(NamedTuple):
    value: NDArray[Any]
    error: NDArray[Any] | None = None  # allowed before rounding; else the op's tolerance decides


def load_reference(op: Declaration) -> Callable[..., Any]:
    if op.reference is None:
        raise TilewrightError(
            f"nothing says what {op.name} must compute, so no result can be called right. Add "
            "`reference: FILE.py:FUNCTION` to its op.yaml, and build again."
        )
    return function_of(op.reference)


def _asked_for(function: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: value for name, value in offered.items() if name in parameters}


def inputs_of(
    op: Declaration,
    random: numpy.random.Generator,
    views: Sequence[View | None],
    numbers: Mapping[str, Number],
    target: Mapping[str, Any],
) -> dict[str, NDArray[Any]]:
    """The values of each tensor that is read. `views` has an item for every tensor."""
    read = {t.name: (t, v) for t, v in zip(op.tensors, views, strict=True) if v and t.is_read}
    made: dict[str, NDArray[Any]] = {}
    if op.test_data:
        function, place = function_of(op.test_data), Place(op.test_data.file)
        named = op.spelt(numbers) | _asked_for(function, target=target)
        with running(op.test_data.file):
            given = {name: numpy.asarray(each) for name, each in function(random, **named).items()}
        for name in given.keys() - {tensor.name for tensor in op.tensors if tensor.is_read}:
            raise SpecError(place, unknown("input", name, read))
        for name in given.keys() & read.keys():
            view = read[name][1]
            if given[name].shape != view.shape:
                raise SpecError(
                    place, f"{name} has the shape {given[name].shape}, not {view.shape}"
                )
            made[name] = given[name].astype(numpy_dtype(view.dtype))
    for name, (tensor, view) in read.items():
        if name not in made:
            length = min(BLOCK, math.prod(view.shape))
            block = _sample(random, tensor, (length,), view.dtype, numbers)
            made[name] = numpy.resize(block, view.shape)
    return made


def _sample(
    random: numpy.random.Generator,
    tensor: Tensor,
    shape: Shape,
    dtype: Dtype,
    numbers: Mapping[str, Number],
) -> NDArray[Any]:
    if not tensor.values or 0 in shape:
        return sample(random, shape, dtype, exact=False)
    place = Place(f"the values of {tensor.name}")
    least, greatest = (evaluate(text, numbers, place) for text in tensor.values)
    if least > greatest:
        raise SpecError(place, f"there is none from {least} to {greatest}")
    if is_integer(dtype):
        values: Any = random.integers(int(least), int(greatest), shape, endpoint=True)
    else:
        values = random.uniform(least, greatest, shape)
    return numpy.asarray(values).astype(numpy_dtype(dtype))


def expected_results(
    op: Declaration,
    inputs: Mapping[str, NDArray[Any]],
    views: Sequence[View | None],
    numbers: Mapping[str, Number],
    dtype: Dtype,
    target: Mapping[str, Any],
) -> list[Expected]:
    """What each written tensor must hold."""
    function, reference = load_reference(op), op.reference
    assert reference
    arguments: dict[str, Any] = {
        tensor.name: view and inputs[tensor.name].astype(_wide(view.dtype))
        for tensor, view in zip(op.tensors, views, strict=True)
        if tensor.is_read
    }
    for scalar in op.scalars:  # as the kernel gets it
        value = op.spelt(numbers)[scalar.name]
        arguments[scalar.name] = float(numpy.float32(value)) if scalar.dtype == "f32" else value
    arguments = _asked_for(function, dtype=numpy_dtype(dtype), target=target) | arguments
    written = [
        (t, view) for t, view in zip(op.tensors, views, strict=True) if view and t.is_written
    ]
    with running(reference.file):
        returned = function(**arguments)
        listed = returned if isinstance(returned, tuple) else (returned,)
        expected = [_expected(each) for each in listed if each is not None]
    results = [each.value for each in expected]
    shapes, wanted = [each.shape for each in results], [view.shape for _, view in written]
    if shapes != wanted or any(each.dtype.kind not in "biuf" for each in results):
        got = ", ".join(f"{each.dtype} {each.shape}" for each in results) or "nothing"
        raise SpecError(
            Place(reference.file),
            f"{reference.function} returned {got}, and must return numbers for "
            + ", ".join(f"{tensor.name} {view.shape}" for tensor, view in written),
        )
    return expected


def _expected(returned: Any) -> Expected:
    if not isinstance(returned, dict):
        return Expected(numpy.asarray(returned))
    value = numpy.asarray(returned["value"])
    return Expected(value, numpy.broadcast_to(returned["error"], value.shape))


def _wide(dtype: Dtype) -> type[numpy.generic]:
    if dtype.name == "u8":  # packed data, which would grow eightfold
        return numpy.uint8
    return numpy.int64 if is_integer(dtype) else numpy.float64


def allowed_error(
    op: Declaration, wanted: Expected, dtype: Dtype, out_dtype: Dtype
) -> NDArray[Any]:
    """Before it is rounded, a real may be off by tolerance * (its size + the tensor's mean size).

    The mean stands for the terms that cancelled in a result near zero. A reference that knows
    better gives the error itself.
    """
    if wanted.error is not None:
        return wanted.error
    tolerance = op.tolerance
    if tolerance is None:
        tolerance = F64_TOLERANCE if dtype.name == out_dtype.name == "f64" else TOLERANCE
    reference = numpy.atleast_1d(wanted.value.astype(numpy.float64, copy=False))
    sizes = numpy.where(numpy.isfinite(reference), abs(reference), 0)
    return numpy.asarray(tolerance * (sizes + sizes.sum() / max(sizes.size, 1)))


def compare_result(
    op: Declaration,
    tensor: Tensor,
    actual: NDArray[Any],
    wanted: Expected,
    view: View,
    dtype: Dtype,
) -> None:
    expected = wanted.value
    if is_integer(view.dtype):
        wrong = numpy.argwhere(numpy.atleast_1d(actual != expected))
        if len(wrong):
            first = tuple(map(int, wrong[0]))[: actual.ndim]
            raise Mismatch(
                f"{tensor.name}: {len(wrong)} of {actual.size} values are wrong; at {first} it "
                f"gave {actual[first]} for {expected[first]}"
            )
        return
    reference = numpy.atleast_1d(expected.astype(numpy.float64, copy=False))
    bound = allowed_error(op, wanted, dtype, view.dtype)
    try:
        compare(numpy.atleast_1d(actual), reference, bound, view.dtype)
    except Mismatch as mismatch:
        raise Mismatch(f"{tensor.name}: {mismatch}") from None
