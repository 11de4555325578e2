"""Compares our compiled gfx942 main loop with Composable Kernel's for the same tile.

AMD speed has not been measured, so this counts what one K step of 128x128x64 executes. It exits
with 1 if any figure is worse than CK's. `--listing` also prints the loop.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from amd_disassembly import Code, branch_target, disassemble
from tilewright import paths
from tilewright.building.resources import amd_resources
from tilewright.building.toolchain import compile_command

INSTANCE = "gemm_mma_f16_rcr_128x128x64_w2x2_i32x32x8_prefetch1_v8x8x8_b2"
ENTRY = {"family": "gemm_mma", "dtype": "f16", "layout": "rcr", "preset": "minimal"} | {
    **{"tile_m": 128, "tile_n": 128, "tile_k": 64, "waves_m": 2, "waves_n": 2},
    **{"instruction": "32x32x8", "pipeline": "prefetch", "stages": 1, "min_blocks": 2},
    **{"vec_a": 8, "vec_b": 8, "vec_c": 8},
}
# CK's f16 128x128x64 instance for gfx942, with 256 threads and 32x32x8 instructions. Its LDS reads
# and writes are all ds_read_b128 and ds_write_b128, and its loads buffer_load_dwordx4.
CK = {
    "instructions": 112,
    "MFMA": 32,
    "LDS reads": 16,
    "LDS writes": 8,
    "global loads": 8,
    "barriers": 2,
    "VGPRs": 198,
    "LDS bytes": 32768,
}
KINDS: dict[str, str | tuple[str, ...]] = {
    "MFMA": "v_mfma",
    "LDS reads": "ds_read",
    "LDS writes": "ds_write",
    "global loads": ("buffer_load", "global_load", "flat_load", "scratch_load"),
    "barriers": "s_barrier",
}


def compile_instance(folder: Path, command: list[str]) -> Path:
    spec = folder / "spec.yaml"
    contents = {"version": 1, "name": "loop", "targets": ["gfx942"], "instances": [ENTRY]}
    spec.write_text(yaml.safe_dump(contents))
    generate = [
        sys.executable,
        "-m",
        "tilewright",
        "generate",
        str(spec),
        "-o",
        str(folder / "out"),
    ]
    subprocess.run(generate, check=True, stdout=subprocess.DEVNULL)
    (source,) = folder.glob("out/src/kernels/gfx942/gemm_mma*.hpp")
    code_object = folder / "loop.co"
    subprocess.run([*command, *paths.INCLUDE_OPTIONS, source, "-o", code_object], check=True)
    return code_object


def main_loop(code: Code) -> list[str]:
    """The shortest backward branch that spans a matrix instruction."""
    loops = []
    for end, instruction in code.items():
        if (start := branch_target(end, instruction)) is not None:
            loops.append([text for address, text in code.items() if start <= address <= end])
    return min((loop for loop in loops if any("v_mfma" in text for text in loop)), key=len)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listing", action="store_true")
    arguments = parser.parse_args()
    command = compile_command("hip", "gfx942", "cdna3", "c++")
    with tempfile.TemporaryDirectory() as folder:
        code_object = compile_instance(Path(folder), command)
        resources = amd_resources(code_object.read_bytes())[INSTANCE]
        loop = main_loop(disassemble(code_object, command[0])[INSTANCE])

    ours = Counter(
        kind for text in loop for kind, prefixes in KINDS.items() if text.startswith(prefixes)
    )
    ours.update({"instructions": len(loop), "VGPRs": resources.registers})
    ours["LDS bytes"] = resources.lds_bytes
    if arguments.listing:
        print(*loop, "", sep="\n")
    print(f"{INSTANCE} on gfx942, by {Path(command[0]).name}\n")
    print(f"{'for one K step':<16}{'Tilewright':>12}{'CK':>8}")
    for name, theirs in CK.items():
        print(f"{name:<16}{ours[name]:>12}{theirs:>8}")
    if worse := [name for name, theirs in CK.items() if ours[name] > theirs]:
        sys.exit(f"worse than CK on: {', '.join(worse)}")


if __name__ == "__main__":
    main()
