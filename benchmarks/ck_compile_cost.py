"""Compiles the same ten f16 GEMM tiles as native instances and as CK instances, with one compiler.

Each side is sharded and compiled as a build would, with no cache. It exits with 1 unless a native
instance is at least 25 times cheaper in CPU time.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from process_cost import DATA, measure_or_exit
from tilewright import paths
from tilewright.building import toolchain
from tilewright.building.resources import Resources, amd_resources, elf_sections
from tilewright.ck.headers import find_headers
from tilewright.ck.toolchain import compile_command
from tilewright.cli.options import select_from
from tilewright.driver import render_sources
from tilewright.emit.folder import open_folder

GOAL = 25


class Side(NamedTuple):
    instances: int
    files: int
    kernels: int
    cpu_seconds: float
    peak_mib: float
    kib: float


def ck_kernels(host_object: bytes) -> dict[str, Resources]:
    """Those of the first target. For the wave size that it does not have, CK adds empty ones."""
    bundle = elf_sections(host_object)[".hip_fatbin"]
    kernels = amd_resources(bundle[bundle.index(b"\x7fELF") :])
    return {name: resources for name, resources in kernels.items() if resources.lds_bytes}


def compile_side(
    spec: str, command: list[str], kernels_in: Callable[[bytes], dict[str, Resources]]
) -> Side:
    selection = select_from(DATA / spec, [])
    sources = render_sources(selection)
    costs, images = [], []
    with tempfile.TemporaryDirectory() as scratch, open_folder(Path(scratch)) as folder:
        folder.sync("sources", sources)
        for name in (name for name in sources if name.startswith("src/kernels/")):
            costs.append(measure_or_exit(*command, folder.path / name, "-o", folder.path / "out"))
            images.append((folder.path / "out").read_bytes())
    return Side(
        selection.count(),
        len(images),
        sum(len(kernels_in(image)) for image in images),
        sum(cost.cpu_seconds for cost in costs),
        max(cost.peak_mib for cost in costs),
        sum(map(len, images)) / 1024,
    )


def main() -> None:
    for_ck = compile_command(find_headers(), ["gfx942"])
    native_flags = toolchain.compile_command("hip", "gfx942", "cdna3", "c++")[1:]
    for_native = [for_ck[0], *native_flags, *paths.INCLUDE_OPTIONS]
    native = compile_side("ten_tiles_native.yaml", for_native, amd_resources)
    ck = compile_side("ten_tiles_ck.yaml", for_ck, ck_kernels)

    print(f"gfx942, by {Path(for_ck[0]).name}; the native side includes its shared helpers\n")
    print(f"{'':<24}{'native':>10}{'CK':>10}")
    labels = ("instances", "files", "kernels", "CPU time, s", "peak memory, MiB", "objects, KiB")
    for label, ours, theirs in zip(labels, native, ck, strict=True):
        print(f"{label:<24}{ours:>10.4g}{theirs:>10.4g}")
    ours, theirs = (side.cpu_seconds / side.instances for side in (native, ck))
    print(f"{'CPU s an instance':<24}{ours:>10.2f}{theirs:>10.2f}")
    print(f"\nnative is {theirs / ours:.1f} times cheaper; the goal is {GOAL}")
    sys.exit(theirs / ours < GOAL)


if __name__ == "__main__":
    main()
