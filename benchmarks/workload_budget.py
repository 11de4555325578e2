"""Times a few instances that were chosen for a workload beside the full tuned library.

One small library is chosen with the full one's tuning file, and one by the cost model alone.
Neither is tuned again. The full library and its tuning are vendor_speed.py's, and are reused.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from pathlib import Path

import click

from tilewright.cli.options import PATH
from tilewright.tuning.profiler import Candidate, Profiler, Settings
from tilewright.workload.files import read_workload
from tilewright.workload.rows import WorkloadRow

HERE = Path(__file__).resolve().parent
ROUNDS = 6


def tilewright(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "tilewright", *map(str, arguments)], check=True, stdout=2)


def build_small(directory: Path, target: str, entry: dict[str, object]) -> Profiler:
    spec = {"version": 1, "name": directory.name, "targets": [target], "instances": [entry]}
    directory.with_suffix(".yaml").write_text(json.dumps(spec))
    tilewright("build", directory.with_suffix(".yaml"), "-o", directory)
    return Profiler(Settings(directory))


def measure(meters: list[Profiler], row: WorkloadRow) -> list[float]:
    """Each library's own choice. The order turns, since a run inherits the heat of the last."""
    samples: dict[Profiler, list[float]] = {profiler: [] for profiler in meters}
    for turn in range(ROUNDS):
        for profiler in meters[turn % len(meters) :] + meters[: turn % len(meters)]:
            samples[profiler].append(profiler.time(row, Candidate(profiler.ranked(row)[0])))
    return [statistics.median(times) for times in samples.values()]


@click.command(help=__doc__)
@click.option("--spec", type=PATH, default=HERE / "vendor_speed.yaml", help="The full library.")
@click.option("--workload", type=PATH, default=HERE / "workloads/gemm.csv", help="Of f16 GEMMs.")
@click.option("--budget", default=20, help="Instances, the fallbacks included.")
@click.option("--directory", type=PATH, default=Path("build"))
def main(spec: Path, workload: Path, budget: int, directory: Path) -> None:
    whole = directory.resolve() / spec.stem
    tuning = whole / f"{workload.stem}.tsv"
    tilewright("build", spec, "-o", whole)
    tilewright("tune", whole, "--workload", workload, "-o", tuning, "--candidates", 12)
    full = Profiler(Settings(whole))
    full.library.use_tuning(tuning)
    entry = {"op": "gemm", "dtype": "f16", "workload": str(workload.resolve()), "budget": budget}
    meters = [
        full,
        build_small(directory / "chosen_by_tuning", full.target, entry | {"tuning": str(tuning)}),
        build_small(directory / "chosen_by_model", full.target, entry),
    ]

    rows, ratios = read_workload(workload), []
    print(full.key(rows[0]).partition("\t")[0], full.target)
    print(f"{'speed as a ratio to the full tuned library':44}   full us  by tuning   by model")
    for row in rows:
        reference, *times = measure(meters, row)
        ratios.append([reference / time for time in times])
        print(f"{row.name:44}{reference:10.1f}", *(f"{r:10.3f}" for r in ratios[-1]), flush=True)
    for title, summary in (("geometric mean", statistics.geometric_mean), ("lowest", min)):
        print(f"{title:54}", *(f"{summary(each):10.3f}" for each in zip(*ratios, strict=True)))
    counts = [len(profiler.library.instances(op="gemm", dtype="f16")) for profiler in meters]
    print(f"{'f16 GEMM instances':43}", *(f"{count:10}" for count in counts))


if __name__ == "__main__":
    main()
