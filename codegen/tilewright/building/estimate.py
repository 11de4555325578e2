"""How long a build takes from scratch, before it starts. The figures are rough CPU seconds of one
server core; benchmarks/compile_cost.py measures them."""

from __future__ import annotations

import math
import os
from typing import NamedTuple

from tilewright.building.build_tree import Limits
from tilewright.model.family import Family
from tilewright.space.selection import Selection

_SETUP_SECONDS = 3  # generating, configuring, packing and linking, which do not spread over cores
_RUNTIME_SECONDS = 9
# For starting the compiler on a shard, and for each kernel in it.
_SECONDS = {"hip": (0.15, 0.35), "cuda": (0.8, 0.65), "emulator": (0.3, 0.25)}
_SHARD_FILL = 0.7  # shards split by hash, so they are not full


class Estimate(NamedTuple):
    targets: list[str]
    instances: int
    jobs: int
    expected_seconds: int
    expected_cpu_seconds: int

    def __str__(self) -> str:
        return (
            f"{self.instances:,} instances to build for {', '.join(self.targets)}: about "
            f"{in_words(self.expected_seconds)} from scratch, with -j {self.jobs}"
        )


def compile_seconds(backend: str, shards: int, kernels: int) -> float:
    start, each = _SECONDS[backend]
    return start * shards + each * kernels


def expected_shards(family: Family, instances: int) -> int:
    return min(instances, math.ceil(instances / (family.shard_size * _SHARD_FILL)))


def estimate_native(selection: Selection, limits: Limits, machines: int) -> Estimate:
    """The time is that of one of the machines. Under `--shard`, none compiles the runtime."""
    cores = len(os.sched_getaffinity(0))
    parts = [
        (target, family, len(points))
        for target, found in selection.points.items()
        for family, points in found.items()
    ]
    heaviest = max(family.compile_mib for _, family, _ in parts)
    jobs = max(1, min(limits.jobs, limits.memory_mib // heaviest))
    total = (
        sum(compile_seconds(t.backend, expected_shards(f, n), n) for t, f, n in parts) / machines
    )
    total += _RUNTIME_SECONDS if machines == 1 else 0
    longest = max(compile_seconds(t.backend, 1, min(n, f.shard_size)) for t, f, n in parts)
    seconds = max(total / min(jobs, cores), longest)
    return Estimate(
        [target.name for target, found in selection.points.items() if found],
        selection.count(),
        jobs,
        round(_SETUP_SECONDS + seconds),
        round(_SETUP_SECONDS + total),
    )


def in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
