"""Times decode, untuned, beside cuDNN and FlashAttention-2 as PyTorch carries them.

Needs PyTorch, and times as attention_speed.py does. `ratio` is our speed on a contiguous cache over
the faster peer's, and `paged` is our speed with pages of 16 keys over our contiguous one. `error`
is ours from float64 over the best peer's. A latent row has no fused peer, so ratio's mean omits it.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import warnings
from pathlib import Path

import torch

from attention_speed import HERE, MOST_DISAGREEMENT, is_prefill, median_times
from contests import Call
from decode_contests import DecodeContest
from tilewright import load
from tilewright.run.library import Library
from tilewright.workload.declared_rows import DeclaredRow
from tilewright.workload.defaults import Defaults
from tilewright.workload.files import read_workload


def report(library: Library, rows: list[DeclaredRow], rounds: int) -> None:
    print(f"{'':28} {'peer':>7} {'peer us':>9} {'our us':>9} {'paged us':>9} ratio paged error")
    ratios: dict[str, list[float]] = {"ratio": [], "paged": []}
    for row in rows:
        contest = DecodeContest(library, row, with_flex=False)
        ours: dict[str, Call] = {"contiguous": contest.ours, "paged": contest.paged}
        for name, call in ours.items():
            if not (differs := contest.disagreement(call)) < MOST_DISAGREEMENT:
                raise SystemExit(f"{row.name}: {name} differs by {differs:.2g} of the peer's norm")
        error = max(contest.error(call(contest.sets[0])) for call in ours.values())
        error /= min(contest.error(call(contest.sets[0])) for call in contest.peers.values())

        times = median_times(contest, contest.peers | ours, rounds)
        peer, own = min(contest.peers, key=times.__getitem__), times["contiguous"]
        ratios["ratio"] += [] if peer == "matmul" else [times[peer] / own]
        ratios["paged"].append(own / times["paged"])
        print(
            f"{row.name:28} {peer:>7} {times[peer]:9.1f} {own:9.1f} {times['paged']:9.1f}",
            f"{times[peer] / own:5.2f} {own / times['paged']:5.2f} {error:5.2f}",
            flush=True,
        )
    for name, each in ratios.items():
        mean = statistics.geometric_mean(each)
        print(f"{name}, {len(each)} rows: geometric mean {mean:.3f}, lowest {min(each):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, help="a built one; else decode_speed.yaml's")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # a peer that refuses a row says why
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    directory = options.library or Path("build/decode_speed")
    if not options.library:
        build = ["build", HERE / "decode_speed.yaml", "-o", directory]
        subprocess.run([sys.executable, "-m", "tilewright", *build], check=True, stdout=2)
    library, defaults = load(directory), Defaults(["attention"], {"dtype": ["bf16"]})
    for name in ("attention", "attention_other_decode"):
        listed = read_workload(HERE / f"workloads/{name}.csv", defaults)
        rows = [row for row in listed if isinstance(row, DeclaredRow) and not is_prefill(row)]
        print(f"\n{name}")
        report(library, rows, options.rounds)


if __name__ == "__main__":
    main()
