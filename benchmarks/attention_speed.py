"""Times the attention ops, untuned, beside cuDNN and FlashAttention-2 as PyTorch carries them.

Needs PyTorch. Each result is first compared with a peer's. Then the graphs of contests.py are
replayed in turn, and the median counts. `portable` is the best-ranked instance of the family that
AMD runs, as a ratio to FlashAttention-2. `error` is ours from float64 over the best peer's.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from attention_contests import AttentionContest, PrefillContest
from contests import Call
from tilewright.run.library import Library
from tilewright.tuning.profiler import Profiler, Settings
from tilewright.workload.declared_rows import DeclaredRow
from tilewright.workload.defaults import Defaults
from tilewright.workload.files import read_workload

HERE = Path(__file__).resolve().parent
MOST_DISAGREEMENT = 1e-2
LONGEST_DECODE = 8  # queries


class Suite(NamedTuple):
    workload: str
    takes: Callable[[DeclaredRow], bool]
    contest: Callable[[Library, DeclaredRow, bool], AttentionContest]
    portable_family: str


def is_prefill(row: DeclaredRow) -> bool:
    return dict(row.numbers)["seq_q"] > LONGEST_DECODE


SUITES = {
    "prefill": Suite("attention", is_prefill, PrefillContest, "attention_mma"),
    "other_prefill": Suite("attention_other", is_prefill, PrefillContest, "attention_mma"),
}


def median_times(
    contest: AttentionContest, calls: dict[str, Call], rounds: int
) -> dict[str, float]:
    replays = [(name, contest.capture(call)) for name, call in calls.items()]
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(rounds):
        # The order turns, since each replay inherits the heat of the one before.
        first = turn * len(replays) // rounds
        for name, replay in replays[first:] + replays[:first]:
            samples[name].append(replay())
    return {name: statistics.median(times) for name, times in samples.items()}


def report(
    profiler: Profiler, suite: Suite, rows: list[DeclaredRow], options: argparse.Namespace
) -> None:
    print(f"{'':28} {'peer':>7} {'peer us':>9} {'our us':>9} TFLOP/s   ratio portable error")
    ratios: dict[str, list[float]] = {"ratio": [], "portable": []}
    for row in rows:
        contest = suite.contest(profiler.library, row, not options.no_flex)
        ranked = profiler.ranked(row)
        portable = next(each for each in ranked if each.startswith(suite.portable_family))
        timed = ranked if options.each_instance else dict.fromkeys([ranked[0], portable])
        ours: dict[str, Call] = {each: partial(contest.ours, instance=each) for each in timed}
        for name, call in ours.items():
            if not (differs := contest.disagreement(call)) < MOST_DISAGREEMENT:
                raise SystemExit(f"{row.name}: {name} differs by {differs:.2g} of the peer's norm")
        error = max(contest.error(call(contest.sets[0])) for call in ours.values())
        error /= min(contest.error(call(contest.sets[0])) for call in contest.peers.values())

        times = median_times(contest, contest.peers | ours, options.rounds)
        peer, own = min(contest.peers, key=times.__getitem__), times[ranked[0]]
        ratios["ratio"].append(times[peer] / own)
        if "flash2" in times:
            ratios["portable"].append(times["flash2"] / times[portable])
        print(
            f"{row.name:28} {peer:>7} {times[peer]:9.1f} {own:9.1f}",
            f"{row.operations / own / 1e6:7.0f}",
            f"{times[peer] / own:7.2f} {times.get('flash2', float('nan')) / times[portable]:8.2f}",
            f"{error:5.2f}",
            flush=True,
        )
        for name in sorted(times, key=times.__getitem__) if options.each_instance else ():
            print(f"    {name:70} {times[name]:9.1f} {times[peer] / times[name]:7.3f}")
    for name, each in ratios.items():
        mean = statistics.geometric_mean(each)
        print(f"{name}, {len(each)} rows: geometric mean {mean:.3f}, lowest {min(each):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--library", type=Path, help="a built one; else attention_speed.yaml's")
    parser.add_argument("--each-instance", action="store_true", help="time all that take a row")
    parser.add_argument("--no-flex", action="store_true", help="skip flex_attention's compiles")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # a peer that refuses a row says why
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", end=", ")
    print(f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}")
    directory = options.library or Path("build/attention_speed")
    if not options.library:
        build = ["build", HERE / "attention_speed.yaml", "-o", directory]
        subprocess.run([sys.executable, "-m", "tilewright", *build], check=True, stdout=2)
    profiler = Profiler(Settings(directory))
    defaults = Defaults(["attention"], {"dtype": ["bf16"]})
    for name in options.suites:
        suite = SUITES[name]
        listed = read_workload(HERE / f"workloads/{suite.workload}.csv", defaults)
        rows = [row for row in listed if isinstance(row, DeclaredRow) and suite.takes(row)]
        print(f"\n{name}")
        report(profiler, suite, rows, options)


if __name__ == "__main__":
    main()
