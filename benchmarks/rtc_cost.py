"""What hiprtc takes for a 128x128x32 f16 GEMM on gfx942, and what the cache takes, from C++ and
from Python. Each figure is the median of fresh processes. Set ROCM_PATH."""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from process_cost import DATA, measure_or_exit, measure_tilewright
from tilewright import paths, rtc
from tilewright.building.toolchain import require_program
from tilewright.rtc.compilers import compiler_path

ID = "gemm_mma_f16_rcr_128x128x32_w2x2_i32x32x8_prefetch1_v8x8x8_b1"
ROUNDS = 5


def compile_twice() -> None:
    program = rtc.program_of(ID, "gfx942")
    compiler_path("emulator")  # opens the bridge, which an empty cache must build first
    for _ in range(2):
        start = time.process_time()
        rtc.compile_program(program)
        print(time.process_time() - start)


def report(language: str, command: list[object], scratch: Path) -> None:
    rounds = []
    for turn in range(ROUNDS):
        os.environ["TILEWRIGHT_CACHE_DIR"] = str(scratch / f"{language}{turn}")
        cold, warm = (measure_or_exit(*command).output.split() for _ in range(2))
        rounds.append([float(seconds) for seconds in (cold[0], *warm)])
    miss, first, later = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{language}: {miss:.2f} CPU s to compile; {1000 * later:.1f} CPU ms from the cache, or "
        f"{1000 * first:.1f} for a process's first, which opens hiprtc"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measure_tilewright("build", DATA / "rtc_gemm.yaml", "-o", scratch / "out", "-j1")
        measure_or_exit(
            *(require_program("c++"), "-std=c++17", "-O2", Path(__file__).with_suffix(".cpp")),
            *(f"-I{paths.INCLUDE}", f"-I{scratch}/out/src/include", "-o", scratch / "client"),
            *(scratch / "out/librtc_gemm.so", f"-Wl,-rpath,{scratch}/out", "-ldl"),
        )
        report("C++", [scratch / "client", ID], scratch)
        report("Python", [sys.executable, __file__, "twice"], scratch)


if __name__ == "__main__":
    compile_twice() if sys.argv[1:] == ["twice"] else main()
