"""CPU time of the whole command that lists a spec with one entry for each of 2,000 instances."""

import json
import random
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from process_cost import measure_tilewright

ENTRIES = 2000
RUNS = 3
GEMMS = [{"op": "gemm", "dtype": "f16", "layout": "rcr", "preset": "all"}]
OPS = ("gemm", "reduce", "conv_fwd", "conv_bwd_data", "conv_bwd_weight")
# What to draw the instances from, and the key by which each entry names its family.
CASES: dict[str, tuple[list[dict[str, Any]], str]] = {
    "GEMM, by family": (GEMMS, "family"),
    "GEMM, by op": (GEMMS, "op"),
    "every op, by family": ([{"op": op} for op in OPS], "family"),
    "CK's GEMM, by family": (
        [{"family": "ck_gemm_v3", "preset": "all", "layout": "rcr"}],
        "family",
    ),
    "GEMM, each with a `where`": (GEMMS, "family"),
}


def write_spec(path: Path, entries: list[dict[str, Any]]) -> Path:
    lines = "".join(f"  - {json.dumps(entry)}\n" for entry in entries)
    path.write_text(f"version: 1\nname: pinned\ntargets: [gfx942]\ninstances:\n{lines}")
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, (pool, key) in CASES.items():
            spec = write_spec(Path(scratch, "spec.yaml"), pool)
            listed = json.loads(measure_tilewright("list", spec, "--format", "json").output)
            rows = random.Random(0).sample(listed, ENTRIES)
            entries = [{key: row[key], **row["params"]} for row in rows]
            if "where" in name:  # each one different, so that no two share their compiled loops
                entries = [each | {"where": f"tile_m > -{n}"} for n, each in enumerate(entries)]
            write_spec(spec, entries)
            arguments = ("list", spec, "--columns", "id", "--no-header")
            costs = [measure_tilewright(*arguments) for _ in range(RUNS)]
            assert set(costs[0].output.split()) == {row["id"] for row in rows}
            seconds = median(cost.cpu_seconds for cost in costs)
            print(f"{name:26} {seconds:.1f} CPU s for {ENTRIES:,} entries (median of {RUNS})")


if __name__ == "__main__":
    main()
