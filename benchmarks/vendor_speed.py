"""Builds and tunes a library, then times it beside cuBLAS, cuBLASLt, cuDNN and torch.sum.

Needs PyTorch. Each result is first compared with the peer's. Then the graphs of contests.py are
replayed in turn, and the median counts.
"""

from __future__ import annotations

import argparse
import copy
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from tilewright.ops.conv.rows import ConvRow
from tilewright.ops.gemm.workload import GemmRow

from contests import contest_for
from tilewright.run.library import Library
from tilewright.tuning.profiler import Profiler, Settings
from tilewright.workload.defaults import Defaults
from tilewright.workload.files import read_workload
from tilewright.workload.rows import WorkloadRow

HERE = Path(__file__).resolve().parent
ROUNDS = 8
MOST_DISAGREEMENT = 5e-3
CHOICES = ("tuned", "untuned", "first")


class Disagreement(Exception):
    pass


class Suite(NamedTuple):
    spec: str
    workload: str
    defaults: Defaults = Defaults()


SUITES = {
    "square": Suite("vendor_speed", "square"),
    "gemm": Suite("vendor_speed", "gemm"),
    "reduce": Suite("vendor_speed", "reduce"),
    "conv": Suite("conv_speed", "conv"),
    "conv_nchw": Suite("conv_nchw_speed", "conv", Defaults(["conv_fwd"], {"layout": ["nchw"]})),
}


def is_aligned(row: GemmRow) -> bool:
    """Whether every leading dimension is a multiple of 16 bytes."""
    shapes = zip(row.layout, ((row.m, row.k), (row.k, row.n), (row.m, row.n)), strict=True)
    return all(shape[order == "r"] % 8 == 0 for order, shape in shapes)


def groups_of(row: WorkloadRow) -> list[str]:
    """The summaries that a row counts in."""
    if isinstance(row, ConvRow):
        shape, groups = row.shape, [row.op]
        if shape.channels * shape.groups == 3:
            groups.append(f"{row.op}, C=3")
        if shape.channels == shape.features == 1:
            groups.append(f"{row.op}, depthwise")
        return groups
    return ["all", "aligned"] if isinstance(row, GemmRow) and is_aligned(row) else ["all"]


def measure(
    profiler: Profiler, tuning: Path, row: WorkloadRow, baseline: Library | None
) -> tuple[dict[str, float], float]:
    """Each side's microseconds, and our largest disagreement with the peer."""
    contest = contest_for(profiler.library, row)
    replays: dict[str, Callable[[], float]] = {"peer": contest.capture(contest.peer)}
    errors = []
    for choice in CHOICES:
        profiler.library.use_tuning(tuning if choice == "tuned" else None)
        call = partial(
            contest.ours, instance=profiler.first_listed(row) if choice == "first" else None
        )
        if not (error := contest.disagreement(call)) < MOST_DISAGREEMENT:
            raise Disagreement(f"{choice}: the results differ by {error:.2g} of their norm")
        errors.append(error)
        replays[choice] = contest.capture(call)
    if baseline:
        earlier = copy.copy(contest)
        earlier.library = baseline
        replays["baseline"] = contest.capture(earlier.ours)
    names = list(replays)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(ROUNDS):
        # The order turns, since each replay inherits the heat of the one before.
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            samples[name].append(replays[name]())
    return {name: statistics.median(times) for name, times in samples.items()}, max(errors)


def report(
    profiler: Profiler, tuning: Path, rows: list[WorkloadRow], baseline: Library | None
) -> None:
    if baseline:
        baseline.use_tuning(tuning)
    print(f"{'speed as a ratio to the peer':56} peer us  tuned us   tuned untuned   first", end="")
    print(" /before  differs" if baseline else "  differs")
    groups: dict[str, list[list[float]]] = {}
    wrong = 0
    for row in rows:
        try:
            times, differs = measure(profiler, tuning, row, baseline)
        except Disagreement as error:
            print(f"{row.name:54} WRONG, {error}", flush=True)
            wrong += 1
            continue
        ratios = [times["peer"] / times[choice] for choice in CHOICES]
        ratios += [times["baseline"] / times["tuned"]] if baseline else []
        columns = "".join(f"{ratio:8.2f}" for ratio in ratios) + f"{differs:9.1e}"
        print(f"{row.name:54} {times['peer']:9.1f} {times['tuned']:9.1f}{columns}", flush=True)
        for group in groups_of(row):
            groups.setdefault(group, []).append(ratios)
    if wrong:
        raise SystemExit(f"{wrong} rows disagree with the peer, so there is no summary")
    for group, members in sorted(groups.items()):
        for title, summary in (("geometric mean", statistics.geometric_mean), ("lowest", min)):
            columns = "".join(f"{summary(each):8.3f}" for each in zip(*members, strict=True))
            print(f"{f'{group} ({len(members)} rows): {title}':74}{columns}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--directory", type=Path, default=Path("build"))
    parser.add_argument("--built", action="store_true", help="take the libraries as they are")
    parser.add_argument(
        "--baseline",
        type=Path,
        help="another commit's --directory; adds our tuned speed as a ratio to its libraries'",
    )
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", end=", ")
    print(f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}")
    for name in options.suites:
        suite = SUITES[name]
        directory = options.directory / suite.spec
        workload, tuning = HERE / f"workloads/{suite.workload}.csv", directory / f"{name}.tsv"
        build = ["build", HERE / f"{suite.spec}.yaml", "-o", directory]
        tune = ["tune", directory, "--workload", workload, "-o", tuning, "--candidates", "12"]
        for step in [tune] if options.built else [build, tune]:
            subprocess.run([sys.executable, "-m", "tilewright", *step], check=True, stdout=2)
        print(f"\n{name}")
        baseline = Library(options.baseline / suite.spec) if options.baseline else None
        rows = read_workload(workload, suite.defaults)
        report(Profiler(Settings(directory)), tuning, rows, baseline)


if __name__ == "__main__":
    main()
