"""Inputs for a declared epilogue under test, and what must come of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import NDArray

from tilewright.dtypes import Dtype
from tilewright.model.epilogue import AXIS, Epilogue
from tilewright.model.formula import Step
from tilewright.run.arrays import Shape, View, dense_strides, numpy_dtype
from tilewright.run.epilogue import shape_for
from tilewright.run.library import Instance, Library
from tilewright.verify.formula import Interval, check_within, evaluate, rounded
from tilewright.verify.guarded import Arena
from tilewright.verify.numerics import Reals, compare, is_integer

# How the tensors lie: as the result, in its opposite order, or broadcast along one of their axes.
LAYOUTS = ("usual", "turned", "broadcast")
_DRAWS, _PROBES = 12, 128


class Expectation:
    """What a kernel may store for sums x, with or without an epilogue."""

    def __init__(self, epilogue: Epilogue | None, out_dtype: Dtype, fp8: str) -> None:
        self.epilogue, self._out_dtype, self._fp8 = epilogue, out_dtype, fp8
        self.inputs = epilogue.inputs if epilogue else ()
        self.dtypes = [each.stored_as(out_dtype, fp8) for each in self.inputs]
        self._ranges: Sequence[tuple[float, bool]] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the sums are only rounded, and do not saturate."""
        return not self.epilogue and self._out_dtype.bytes > 1

    def of(self, x: Reals, bound: Any, values: Sequence[Any]) -> Interval:
        steps = self.epilogue.steps if self.epilogue else [Step("sum")]
        sums = Interval(x - bound, x + bound, numpy.isnan(x))
        return evaluate(steps, sums, values, self._out_dtype, self._fp8)

    def choose_ranges(self, random: numpy.random.Generator, x: Reals) -> None:
        """Of several sizes and signs for the inputs, takes those at which each input and x most
        often show in the result. A clamp to a negative limit, say, would hide every fault."""
        if not self.inputs:
            return
        probes = random.choice(x.ravel(), _PROBES) if x.size else numpy.ones(_PROBES)
        size = float(numpy.sqrt(numpy.mean(probes**2))) or 1.0
        best = (-1.0, self._ranges)
        for _ in range(_DRAWS):
            self._ranges = [
                (random.choice([1, size, 1 / size]), random.random() < 0.5) for _ in self.inputs
            ]
            given = [probes, *(self.draw(random, n, (_PROBES,)) for n in range(len(self.inputs)))]
            # Row 0 has the values as they are, and in each further row one of them is shifted.
            rows = numpy.arange(len(given) + 1)[:, None]
            sums, *values = (
                numpy.where(rows == n, numpy.roll(each, 1), each) for n, each in enumerate(given, 1)
            )
            result = self.of(sums, 0, values)
            shows = (result.low[1:] > result.high[0]) | (result.high[1:] < result.low[0])
            best = max(best, (float(numpy.prod(shows.mean(1) + 0.01)), self._ranges))
        self._ranges = best[1]

    def draw(self, random: numpy.random.Generator, number: int, shape: Shape) -> Reals:
        """Values of one input that its type holds."""
        (size, is_signed), dtype = self._ranges[number], self.dtypes[number]
        values = random.uniform(0.25, 1, shape) * random.choice([-1 if is_signed else 1, 1], shape)
        if not self.inputs[number].is_tensor:
            return numpy.asarray(values * size)
        sizes = (8, 127 if dtype.bytes == 1 else 2**20) if is_integer(dtype) else (2.0**-5, 200)
        return numpy.asarray(rounded(values * numpy.clip(size, *sizes), dtype))


class EpilogueCase:
    """The part of one case of `check` that follows the built-in epilogue."""

    def __init__(
        self,
        library: Library,
        instance: Instance,
        random: numpy.random.Generator,
        x: Reals,
        result: View,
        along: str,
        layout: str = "usual",
    ) -> None:
        epilogue = library.epilogue_of(instance)
        self._expectation = Expectation(epilogue, result.dtype, library.fp8_of(instance.target))
        self._x, self._result, self._layout = x, result, layout
        self._expectation.choose_ranges(random, x)
        self._values: list[Reals] = []
        for number, each in enumerate(self._expectation.inputs):
            shape = list(shape_for(each.kind, result.shape, along))
            if layout == "broadcast":
                shape[random.choice([n for n, length in enumerate(shape) if length > 1] or [0])] = 1
            self._values.append(self._expectation.draw(random, number, tuple(shape)))

    def keywords(self, arena: Arena, shift: int) -> dict[str, Any]:
        expectation = self._expectation
        if not expectation.epilogue:
            return {}
        keywords: dict[str, Any] = {AXIS: expectation.epilogue.name}
        for each, dtype, values in zip(
            expectation.inputs, expectation.dtypes, self._values, strict=True
        ):
            keywords[each.name] = (
                arena.put(values.astype(numpy_dtype(dtype)), self._strides(values.shape), shift)
                if each.is_tensor
                else values.item()
            )
        return keywords

    def compare(self, actual: NDArray[Any], bound: Reals | None) -> None:
        """`bound` is the error of x, as in numerics.compare."""
        if self._expectation.is_plain:
            return compare(actual, self._x, bound, self._result.dtype)
        error = 0 if bound is None else bound
        return check_within(actual, self._expectation.of(self._x, error, self._values))

    def _strides(self, shape: Shape) -> Shape:
        if self._layout == "usual" and shape == self._result.shape:
            return self._result.strides
        is_turned = self._layout == "turned"
        order = numpy.argsort(self._result.strides)[:: 1 if is_turned else -1]
        strides = numpy.empty(len(shape), int)
        strides[order] = dense_strides(tuple(shape[axis] for axis in order))
        return tuple(int(stride) * (-3 if is_turned else 1) for stride in strides)
