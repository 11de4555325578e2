"""One workload row on the GPU, computed by Tilewright and by the vendor's library.

Both sides are called from Python into a graph, on the same random inputs, which rotate through
128 MiB, or twice the device's last cache if that is more.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch
from tilewright.ops.conv.problems import ROLES
from tilewright.ops.conv.reference import call_conv
from tilewright.ops.conv.rows import ConvRow
from tilewright.ops.gemm.workload import GemmRow
from tilewright.ops.reduce.workload import ReduceRow

from tilewright.dtypes import stored_as
from tilewright.run.library import Library
from tilewright.workload.rows import WorkloadRow

ROTATION_BYTES, MOST_SETS = 128 << 20, 40
GRAPH_MICROSECONDS = 4000

Row = TypeVar("Row", bound=WorkloadRow)
Inputs = tuple[torch.Tensor, ...]
Call = Callable[[Inputs], torch.Tensor]


def random_tensor(shape: Sequence[int], dtype: str) -> torch.Tensor:
    kind = getattr(torch, stored_as(dtype, "ocp").array_name)
    if dtype == "i8":
        return torch.randint(-128, 128, shape, dtype=kind, device="cuda")
    return torch.randn(shape, dtype=torch.float16, device="cuda").to(kind)


def rotation_bytes() -> int:
    """HIP reports only L2, and not the 256 MiB that an MI300 has behind it."""
    cache = 256 << 20 if torch.version.hip else torch.cuda.get_device_properties(0).L2_cache_size
    return max(ROTATION_BYTES, 2 * int(cache))


def microseconds(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()  # keeps the device busy while the timed one is queued
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000


class Contest(ABC, Generic[Row]):
    def __init__(self, library: Library, row: Row) -> None:
        self.library = library
        self.row: Row = row
        self.sets = [self.inputs()]
        size = sum(tensor.nbytes for tensor in self.sets[0])
        count = -(-rotation_bytes() // max(size, ROTATION_BYTES // MOST_SETS + 1))
        self.sets += [self.inputs() for _ in range(count - 1)]
        self.out = self.output()
        self.expected = self.peer(self.sets[0]).clone()
        one_round = microseconds(lambda: [self.peer(inputs) is None for inputs in self.sets])
        rounds = min(MOST_SETS // len(self.sets), int(GRAPH_MICROSECONDS / one_round))
        self.calls = max(rounds, 1) * self.sets

    @abstractmethod
    def inputs(self) -> Inputs: ...

    @abstractmethod
    def output(self) -> torch.Tensor: ...

    @abstractmethod
    def ours(self, inputs: Inputs, instance: str | None = None) -> torch.Tensor: ...

    @abstractmethod
    def peer(self, inputs: Inputs) -> torch.Tensor: ...

    def disagreement(self, call: Call) -> float:
        """The norm of the difference from the peer's result, over that result's norm."""
        self.out.fill_(math.nan if self.out.is_floating_point() else -1)
        expected = self.expected.float()
        return float((call(self.sets[0]) - expected).norm() / expected.norm())

    def capture(self, call: Call) -> Callable[[], float]:
        """A function that replays the call's graph, and gives microseconds for each call."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for inputs in self.calls:
                call(inputs)
        return lambda: microseconds(graph.replay) / len(self.calls)


class GemmContest(Contest[GemmRow]):
    def _matrix(self, rows: int, columns: int, order: str, dtype: str) -> torch.Tensor:
        batch = (self.row.batch,) if self.row.batch > 1 else ()
        if order == "r":
            return random_tensor((*batch, rows, columns), dtype)
        return random_tensor((*batch, columns, rows), dtype).mT

    def inputs(self) -> Inputs:
        row = self.row
        self.one = torch.ones((), device="cuda")
        a = self._matrix(row.m, row.k, row.layout[0], row.dtype)
        return a, self._matrix(row.k, row.n, row.layout[1], row.dtype)

    def output(self) -> torch.Tensor:
        natural = {"i8": "i32", "f8": "f16"}.get(self.row.dtype, self.row.dtype)
        return self._matrix(self.row.m, self.row.n, self.row.layout[2], natural)

    def ours(self, inputs: Inputs, instance: str | None = None) -> torch.Tensor:
        return self.library.gemm(*inputs, out=self.out, instance=instance)

    def peer(self, inputs: Inputs) -> torch.Tensor:
        if self.row.dtype == "f8":
            scales = (self.one, self.one)
            return torch._scaled_mm(*inputs, *scales, out_dtype=self.out.dtype, out=self.out)
        if self.row.dtype == "i8":
            return torch._int_mm(*inputs, out=self.out)
        return torch.matmul(*inputs, out=self.out)


class ReduceContest(Contest[ReduceRow]):
    def inputs(self) -> Inputs:
        return (random_tensor(self.row.shape, self.row.dtype),)

    def output(self) -> torch.Tensor:
        return self.sets[0][0].sum(self.row.axes)

    def ours(self, inputs: Inputs, instance: str | None = None) -> torch.Tensor:
        return self.library.reduce(inputs[0], self.row.axes, out=self.out, instance=instance)

    def peer(self, inputs: Inputs) -> torch.Tensor:
        return torch.sum(*inputs, self.row.axes, out=self.out)


class ConvContest(Contest[ConvRow]):
    def _tensor(self, role: str) -> torch.Tensor:
        outer, channels, *spatial = shape = self.row.shape.shapes[role]
        if self.row.layout == "nchw":
            return random_tensor(shape, self.row.dtype)
        return random_tensor((outer, *spatial, channels), self.row.dtype).permute(0, 3, 1, 2)

    def inputs(self) -> Inputs:
        return tuple(map(self._tensor, ROLES[self.row.op][:2]))

    def output(self) -> torch.Tensor:
        return self._tensor(ROLES[self.row.op][2])

    def ours(self, inputs: Inputs, instance: str | None = None) -> torch.Tensor:
        row = self.row
        return call_conv(self.library, row.op, row.shape, *inputs, out=self.out, instance=instance)

    def peer(self, inputs: Inputs) -> torch.Tensor:
        torch.backends.cudnn.benchmark = True
        roles, groups = ROLES[self.row.op], self.row.shape.groups
        x, w, y = ((*inputs, self.out)[roles.index(role)] for role in "xwy")
        stride, dilation, padding, _ = zip(*self.row.shape.windows, strict=True)
        if roles[2] == "y":
            return torch.cudnn_convolution(
                x, w, padding, stride, dilation, groups, True, False, True
            )
        wanted = [roles[2] == "x", roles[2] == "w", False]
        gradients = torch.ops.aten.convolution_backward(
            y, x, w, None, stride, padding, dilation, False, [0, 0], groups, wanted
        )
        return gradients[wanted.index(True)]


def contest_for(library: Library, row: WorkloadRow) -> Contest[Any]:
    if isinstance(row, GemmRow):
        return GemmContest(library, row)
    if isinstance(row, ConvRow):
        return ConvContest(library, row)
    assert isinstance(row, ReduceRow)
    return ReduceContest(library, row)
