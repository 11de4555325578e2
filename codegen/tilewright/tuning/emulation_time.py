"""How long `bench` and `tune` will take on an emulated target, to within a few times."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from tilewright.errors import TilewrightError
from tilewright.tuning.profiler import Profiler
from tilewright.workload.rows import WorkloadRow

# Round figures for one x86-64 core, from GEMM, convolution and reduction on emu-gfx942.
_OPERATIONS_PER_SECOND, _BYTES_PER_SECOND = 7e8, 3e7


def emulation_warning(
    profiler: Profiler, rows: Iterable[WorkloadRow], runs: Callable[[WorkloadRow, int], int]
) -> str | None:
    """None for under a minute. `runs` counts a row's launches, given how many instances take it."""
    times = []
    for row in rows:
        with suppress(TilewrightError):  # the row will fail at once, and say why
            once = row.operations / _OPERATIONS_PER_SECOND
            once += profiler.fixture(row).moved_bytes / _BYTES_PER_SECOND
            times.append((once * runs(row, len(profiler.ranked(row))), row.name))
    total = sum(seconds for seconds, _ in times)
    if total < 60:
        return None
    longest, name = max(times)
    return (
        f"emulating this will take about {_spoken(total)}, {longest / total:.0%} of it for {name}. "
        "Ctrl-C stops it; smaller problems, or a GPU, take seconds"
    )


def _spoken(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a minute" if seconds < 90 else f"{seconds / 60:.0f} minutes"
