"""A row of an op with `arguments` in device memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy
from numpy.typing import NDArray

from tilewright.declaration import Tensor
from tilewright.run.arrays import View, numpy_dtype
from tilewright.tuning.epilogue_fixture import EpilogueData
from tilewright.tuning.fixture import Fixture, bytes_of
from tilewright.verify.declared_reference import (
    Expected,
    allowed_error,
    compare_result,
    expected_results,
    inputs_of,
)
from tilewright.verify.epilogue import Expectation
from tilewright.verify.formula import check_within
from tilewright.verify.guarded import GUARD_BYTES, Mismatch, poison_of
from tilewright.workload.declared_rows import DeclaredRow


class DeclaredFixture(Fixture[DeclaredRow]):
    """Only the op knows what data makes sense, so one set is both checked and timed.

    `inputs` holds every tensor that is there, in their order.
    """

    @property
    def moved_bytes(self) -> int:
        if self._row.declared.bytes:
            return self._row.count(self._row.declared.bytes)
        return sum(bytes_of(view) * (t.is_read + t.is_written) for t, view in self._tensors)

    def verify(self, instance: int, splits: int) -> None:
        addresses = self._real_inputs
        call = self._call(instance, splits, addresses)
        for address, (tensor, view) in zip(addresses, self._tensors, strict=True):
            self._load(address, tensor, view)  # an earlier candidate has written, or updated
        self._run_on_poison(call)
        expected = iter(self._expected)
        for address, (tensor, view) in zip(addresses, self._tensors, strict=True):
            image = self._download(address - GUARD_BYTES, bytes_of(view) + 2 * GUARD_BYTES)
            before, data, after = numpy.split(image, [GUARD_BYTES, image.size - GUARD_BYTES])
            if (numpy.concatenate([before, after]) != poison_of(view.dtype)).any():
                raise Mismatch(f"it wrote outside {tensor.name}")
            if tensor.is_written:
                actual = data.view(numpy_dtype(view.dtype)).reshape(view.shape)
                self._compare(tensor, actual, next(expected), view)
            elif data.tobytes() != self._values[tensor.name].tobytes():
                raise Mismatch(f"it wrote to the input {tensor.name}")

    def _compare(self, tensor: Tensor, actual: NDArray[Any], wanted: Expected, view: View) -> None:
        op = self._row.declared
        if not self._row.epilogue:
            return compare_result(op, tensor, actual, wanted, view, self.dtype)
        error = allowed_error(op, wanted, self.dtype, view.dtype).ravel()
        return check_within(actual.ravel(), self._epilogue.expected(0, wanted.value.ravel(), error))

    @cached_property
    def _epilogue(self) -> EpilogueData:
        _, result = self._tensors[-1]
        expectation = Expectation(self._row.epilogue, result.dtype, self.target_record["fp8"])
        return EpilogueData(expectation, result, self._row.along, self._random.normal(size=128))

    @cached_property
    def _epilogue_values(self) -> Sequence[float]:
        return self._epilogue.values(self._upload_repeated) if self._row.epilogue else ()

    def _load(self, address: int, tensor: Tensor, view: View) -> None:
        poison = numpy.full(GUARD_BYTES, poison_of(view.dtype), numpy.uint8)
        self._fill(address - GUARD_BYTES, bytes_of(view) + 2 * GUARD_BYTES, poison)
        if tensor.is_read:
            values = numpy.ascontiguousarray(self._values[tensor.name])
            self.runtime.copy(self.target, address, values.ctypes.data, bytes_of(view))

    @cached_property
    def _views(self) -> list[View | None]:
        there, numbers = iter(self.inputs), dict(self._row.numbers)
        return [next(there) if t.is_present(numbers) else None for t in self._row.declared.tensors]

    @cached_property
    def _tensors(self) -> list[tuple[Tensor, View]]:
        pairs = zip(self._row.declared.tensors, self._views, strict=True)
        return [(tensor, view) for tensor, view in pairs if view]

    @cached_property
    def _real_inputs(self) -> list[int]:
        addresses = []
        for tensor, view in self._tensors:
            addresses.append(self._allocate(bytes_of(view) + 2 * GUARD_BYTES) + GUARD_BYTES)
            self._load(addresses[-1], tensor, view)
        return addresses

    @cached_property
    def _values(self) -> dict[str, NDArray[Any]]:
        return inputs_of(
            self._row.declared,
            self._random,
            self._views,
            dict(self._row.numbers),
            self.target_record,
        )

    @cached_property
    def _expected(self) -> list[Expected]:
        row = self._row
        return expected_results(
            row.declared,
            self._values,
            self._views,
            dict(row.numbers),
            self.dtype,
            self.target_record,
        )
