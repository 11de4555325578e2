"""The inputs of a workload row's epilogue, and what they make of its exact sums."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy
from numpy.typing import NDArray

from tilewright.run.arrays import Shape, View, numpy_dtype
from tilewright.run.epilogue import shape_for
from tilewright.verify.epilogue import Expectation
from tilewright.verify.formula import Interval
from tilewright.verify.numerics import BLOCK, Reals


class EpilogueData:
    """Each tensor has its usual strides, and repeats one block of random values."""

    def __init__(self, expectation: Expectation, output: View, along: str, sums: Reals) -> None:
        """`sums` are typical ones."""
        self._expectation, self._output = expectation, output
        random = numpy.random.default_rng(0)
        expectation.choose_ranges(random, sums)
        of_one = tuple(1 if a == "b" else n for n, a in zip(output.shape, along, strict=True))
        self._shapes = [
            output.shape if each.kind == "matrix" else shape_for(each.kind, of_one, along)
            for each in expectation.inputs
        ]
        self.sizes = [  # in bytes
            math.prod(shape) * dtype.bytes * each.is_tensor
            for each, shape, dtype in zip(
                expectation.inputs, self._shapes, expectation.dtypes, strict=True
            )
        ]
        self._blocks = [
            expectation.draw(random, number, (min(BLOCK, math.prod(shape)),))
            for number, shape in enumerate(self._shapes)
        ]

    def values(self, upload: Callable[[NDArray[Any], int], int]) -> list[float]:
        """Each scalar, and the address at which `upload` repeats a tensor's block."""
        inputs = zip(self._blocks, self._expectation.dtypes, self.sizes, strict=True)
        return [
            upload(block.astype(numpy_dtype(dtype)), size) if size else float(block[0])
            for block, dtype, size in inputs
        ]

    def expected(self, offset: int, sums: Reals, bound: float | Reals) -> Interval:
        """For the elements of the output from this offset on."""
        offsets = numpy.arange(offset, offset + sums.size)
        values = [
            block[self._places(each.kind, shape, offsets) % block.size]
            for each, shape, block in zip(
                self._expectation.inputs, self._shapes, self._blocks, strict=True
            )
        ]
        return self._expectation.of(sums, bound, values)

    def _places(self, kind: str, shape: Shape, offsets: NDArray[Any]) -> Any:
        if kind == "matrix":
            return offsets
        places: Any = 0
        for length, stride in zip(shape, self._output.strides, strict=True):
            if length > 1:
                places = places * length + offsets // stride % length
        return places
