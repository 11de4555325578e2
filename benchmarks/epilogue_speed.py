"""Times a GEMM with a residual and a clamp beside the plain one, and beside PyTorch's unfused ops.

Needs PyTorch. Each side is the library's own untuned choice, and the residual rotates through
memory as the operands do.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import torch
from tilewright.ops.gemm.workload import GemmRow

import tilewright
from contests import GemmContest, Inputs
from tilewright.errors import Place

SPEC = Path(__file__).resolve().with_suffix(".yaml")
SHAPES = ((4096, 4096, 4096), (8192, 8192, 8192), (2048, 2048, 2048), (8192, 4096, 1024))
LIMIT = 60.0  # near the sums' standard deviation, so that both ends of the clamp matter
ROUNDS = 12
MOST_DISAGREEMENT = 5e-3


class ResidualContest(GemmContest):
    def inputs(self) -> Inputs:
        return (*super().inputs(), self.output())

    def plain(self, inputs: Inputs) -> torch.Tensor:
        return super().ours(inputs[:2])

    def ours(self, inputs: Inputs, instance: str | None = None) -> torch.Tensor:
        a, b, residual = inputs
        fused = {"epilogue": "add_clamp", "residual": residual, "limit": LIMIT}
        return self.library.gemm(a, b, out=self.out, instance=instance, **fused)

    def peer(self, inputs: Inputs) -> torch.Tensor:
        return super().peer(inputs[:2]).add_(inputs[2]).clamp_(0, LIMIT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/epilogue_speed"))
    parser.add_argument("--built", action="store_true", help="take the folder as it is")
    arguments = parser.parse_args()
    if not arguments.built:
        build = [sys.executable, "-m", "tilewright", "build", SPEC, "-o", arguments.folder]
        subprocess.run(list(map(str, build)), check=True)
    library = tilewright.load(arguments.folder)

    print(torch.cuda.get_device_name())
    print(f"{'m x n x k':16} plain us  fused us  PyTorch us  of plain  of PyTorch")
    for shape in SHAPES:
        name = "x".join(map(str, shape))
        contest = ResidualContest(
            library, GemmRow(name, Place(name), "f16", None, *shape, 1, "rcr")
        )
        if not (error := contest.disagreement(contest.ours)) < MOST_DISAGREEMENT:
            sys.exit(f"{name}: the results differ by {error:.2g} of their norm")
        replays = [contest.capture(call) for call in (contest.plain, contest.ours, contest.peer)]
        rounds = [[replay() for replay in replays] for _ in range(ROUNDS)]
        plain, fused, peer = map(statistics.median, zip(*rounds, strict=True))
        times = f"{plain:8.1f}  {fused:8.1f}  {peer:10.1f}"
        print(f"{name:16} {times}  {plain / fused:8.3f}  {peer / fused:10.3f}", flush=True)


if __name__ == "__main__":
    main()
