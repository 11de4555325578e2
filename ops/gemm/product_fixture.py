"""Compares a large result that is a sum of products, as GEMM's and convolution's are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy
from numpy.typing import NDArray

from tilewright.dtypes import DTYPES, Dtype
from tilewright.run.abi import Call
from tilewright.run.arrays import numpy_dtype
from tilewright.tuning.epilogue_fixture import EpilogueData
from tilewright.tuning.fixture import Fixture, Row
from tilewright.verify.epilogue import Expectation
from tilewright.verify.formula import Interval, check_within
from tilewright.verify.guarded import Mismatch
from tilewright.verify.numerics import adds_inexactly, integer_drift

_BANDS, _BAND_BYTES = 8, 2 << 20  # how much of a large output is compared

# An offset in the output's elements, and the sums that belong there.
Band = tuple[int, NDArray[Any]]


def bands_of(lines: int, line_bytes: int) -> list[range]:
    """All the lines of a small output. Of a large one, both ends and evenly spaced runs between."""
    height = max(1, _BAND_BYTES // line_bytes)
    starts = numpy.linspace(0, max(lines - height, 0), min(_BANDS, -(-lines // height)))
    return [range(start, min(start + height, lines)) for start in map(int, starts)]


def _within_drift(actual: NDArray[Any], expected: NDArray[Any], terms: int, peak: float) -> Any:
    """Which results of a target that adds inexactly may stand for the expected ones."""
    limits = ml_dtypes.finfo(expected.dtype)  # type: ignore[no-untyped-call]
    largest = float(limits.max)
    got, wanted = (
        each.astype(numpy.float64).clip(-largest, largest) for each in (actual, expected)
    )
    drift = integer_drift(terms, min(peak, largest))
    # Both are rounded, and the drift may have tipped that the other way.
    return abs(got - wanted) <= drift + (abs(wanted) + drift) * float(limits.eps)


class ProductFixture(Fixture[Row]):
    @property
    def moved_bytes(self) -> int:
        return super().moved_bytes + sum(self._epilogue.sizes)

    @property
    def _band_dtype(self) -> Dtype:
        """An epilogue's reference needs the sums as they are before the rounding."""
        return self.output.dtype if self._expectation.is_plain else DTYPES["f64"]

    @cached_property
    def _expectation(self) -> Expectation:
        return Expectation(self._row.epilogue, self.output.dtype, self.target_record["fp8"])

    @cached_property
    def _epilogue(self) -> EpilogueData:
        terms = self._row.operations / (2 * math.prod(self.output.shape))
        typical = numpy.linspace(-4, 4, 101) * math.sqrt(terms)
        return EpilogueData(self._expectation, self.output, self._row.along, typical)

    @cached_property
    def _epilogue_values(self) -> Sequence[float]:
        return self._epilogue.values(self._upload_repeated)

    @cached_property
    def _intervals(self) -> dict[int, Interval]:
        """What each band may hold, by its offset."""
        return {}

    def _expect_interval(self, offset: int, sums: NDArray[Any], drift: float) -> None:
        if offset not in self._intervals:
            self._intervals[offset] = self._epilogue.expected(offset, sums, drift)
        dtype = self.output.dtype
        image = self._download(self._output + offset * dtype.bytes, sums.size * dtype.bytes)
        check_within(image.view(numpy_dtype(dtype)), self._intervals[offset])

    def _expect(self, call: Call, bands: Sequence[Band], terms: int) -> None:
        """Each result is a sum of up to `terms` products."""
        self._run_on_poison(call)
        is_inexact = adds_inexactly(self._library, self._library.targets[self.target], self.dtype)
        for offset, expected in bands:
            if not self._expectation.is_plain:
                drift = integer_drift(terms, abs(expected).max()) if is_inexact else 0
                self._expect_interval(offset, expected, drift)
                continue
            image = self._download(self._output + offset * expected.itemsize, expected.nbytes)
            # Bits compare quickly. Those that differ may still be the two zeros.
            bits = f"u{expected.itemsize}"
            differ = numpy.flatnonzero(image.view(bits) != expected.view(bits))
            actual = image.view(expected.dtype)
            wrong = differ[actual[differ] != expected[differ]]
            if wrong.size and is_inexact:
                peak = float(abs(expected.astype(numpy.float32)).max())
                wrong = wrong[~_within_drift(actual[wrong], expected[wrong], terms, peak)]
            if wrong.size:
                raise Mismatch(f"element {offset + wrong[0]} of the result is wrong")
