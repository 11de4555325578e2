"""A reduction row in device memory."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy
from numpy.typing import NDArray

from tilewright.run.arrays import numpy_dtype
from tilewright.tuning.fixture import Fixture, bytes_of, stored_as_type
from tilewright.verify.numerics import BLOCK, compare, sum_epsilon

from .reference import reduce_reference
from .workload import ReduceRow

_PEAK_SIGNS = {"max": 1, "argmax": 1, "min": -1, "argmin": -1, "amax": -1}


class ReduceFixture(Fixture[ReduceRow]):
    def verify(self, instance: int, splits: int) -> None:
        memory, reference = self._exact
        output = self.output
        self._run_on_poison(self._call(instance, splits, [memory]))
        image = self._download(self._output, bytes_of(output))
        bound = None
        if self._row.reduction in ("mean", "norm2"):
            # Each split of a mean rounds once. Squares add exactly until their sum passes 2^24.
            count = self._row.operations // reference.size
            roundings = count if 4 * count > 1 << 24 else 4
            bound = roundings * sum_epsilon(output.dtype) * numpy.maximum(abs(reference), 2)
        actual = image.view(numpy_dtype(output.dtype)).reshape(output.shape)
        compare(actual, reference, bound, output.dtype)

    @cached_property
    def _exact(self) -> tuple[int, NDArray[numpy.float64]]:
        row = self._row
        block = self._small_integers(min(BLOCK, row.operations))
        integers: Any = numpy.resize(block, row.shape)
        if row.reduction in _PEAK_SIGNS:
            self._plant_peaks(integers, _PEAK_SIGNS[row.reduction])
            memory = self._upload(stored_as_type(integers, self.dtype))
        else:
            size = bytes_of(self.inputs[0])
            memory = self._upload_repeated(stored_as_type(block, self.dtype), size)
        return memory, reduce_reference(integers, row.axes, row.reduction)

    def _plant_peaks(self, integers: NDArray[numpy.int8], sign: int) -> None:
        """One extreme for each output, the first one's last. Ties would hide a skipped part."""
        axes = self._row.axes
        rows = numpy.moveaxis(integers, axes, range(-len(axes), 0))
        outputs = math.prod(rows.shape[: -len(axes)])
        count = rows.size // outputs
        places = self._random.integers(count, size=outputs)
        places[0] = count - 1
        peaks = self._random.choice([3, 4, 5, 6, 7], outputs)
        rows.flat[numpy.arange(outputs) * count + places] = sign * peaks


FIXTURE = ReduceFixture
