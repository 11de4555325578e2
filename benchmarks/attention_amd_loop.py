"""Compares attention's main loop for gfx942 with that of ck_tile's fmha, at head size 128 in bf16.

AMD speed has not been measured, so this counts what one wave executes for 32 queries and 128 keys,
on the shortest way round each loop. One compiler builds both, CK's from the headers in CK_ROOT.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections import deque
from pathlib import Path

import yaml

from amd_disassembly import Code, branch_target, disassemble
from process_cost import DATA, measure_or_exit, measure_tilewright
from tilewright import paths
from tilewright.building import toolchain
from tilewright.building.resources import amd_resources
from tilewright.ck.headers import find_headers
from tilewright.ck.toolchain import compile_command

ENTRY = {"op": "attention", "dtype": "bf16", "where": ["used_dim == 128 and general == 0"]}
NATIVE = toolchain.compile_command("hip", "gfx942", "cdna3", "c++")
MFMA_FOR_128_KEYS = 128
KINDS = {
    "instructions": r".",
    "MFMA": r"v_mfma",
    "other vector": r"v_(?!mfma)",
    "scalar": r"s_(?!waitcnt|nop|barrier)",
    "LDS reads": r"ds_read",
    "LDS writes": r"ds_write",
    "global loads": r"(buffer|global|flat|scratch)_load",
    "barriers": r"s_barrier",
}


def shortest_loop(code: Code) -> list[str]:
    """Of those through a matrix instruction. It leaves out the edge tiles' branches."""
    following = dict(zip(code, list(code)[1:], strict=False))
    for start in (address for address, text in code.items() if "v_mfma" in text):
        came_from: dict[int, int] = {}
        pending = deque([start])
        while pending and start not in came_from:
            address = pending.popleft()
            goes_on = not code[address].startswith(("s_branch", "s_endpgm"))
            for each in (branch_target(address, code[address]), goes_on and following[address]):
                if each and each not in came_from:
                    came_from[each] = address
                    pending.append(each)
        if start in came_from:
            path = [start]
            while (previous := came_from[path[-1]]) != start:
                path.append(previous)
            return [code[address] for address in reversed(path)]
    raise SystemExit("no loop holds a matrix instruction")


def figures(command: list[str], source: Path, folder: Path, listing: bool) -> dict[str, float]:
    cost = measure_or_exit(*command, source, "-o", folder / "kernel.co")
    ((name, resources),) = amd_resources((folder / "kernel.co").read_bytes()).items()
    loop = shortest_loop(disassemble(folder / "kernel.co", NATIVE[0])[name])
    if listing:
        print(name, *loop, "", sep="\n")
    counts = {kind: sum(bool(re.match(KINDS[kind], text)) for text in loop) for kind in KINDS}
    return {kind: count * MFMA_FOR_128_KEYS / counts["MFMA"] for kind, count in counts.items()} | {
        "registers": resources.registers,
        "spills": resources.spills,
        "LDS bytes": resources.lds_bytes,
        "CPU s to compile": round(cost.cpu_seconds, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listing", action="store_true")
    listing = parser.parse_args().listing
    for_ck = compile_command(find_headers(), ["gfx942"])
    for_ck += ["--cuda-device-only", "--no-gpu-bundle-output", "-fgpu-flush-denormals-to-zero"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        spec = {"version": 1, "name": "loop", "targets": ["gfx942"], "instances": [ENTRY]}
        (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
        measure_tilewright("generate", folder / "spec.yaml", "-o", folder / "out")
        (source,) = folder.glob("out/src/kernels/gfx942/*.hpp")
        ours = figures([for_ck[0], *NATIVE[1:], *paths.INCLUDE_OPTIONS], source, folder, listing)
        theirs = figures(for_ck, DATA / "ck_attention.hip", folder, listing)
    print(f"gfx942, by {Path(for_ck[0]).name}\n")
    print(f"{'one wave, 32 x 128 scores':<26}{'Tilewright':>12}{'CK':>8}")
    for name in ours:
        print(f"{name:<26}{ours[name]:>12g}{theirs[name]:>8g}")


if __name__ == "__main__":
    main()
