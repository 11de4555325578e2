"""Compiles instances of the default presets under the real hiprtc and NVRTC, with no cache.

Names each instance that fails or spills, and exits with 1 if any failed. Set ROCM_PATH.
"""

from __future__ import annotations

import random
import sys

import click

from compile_sweep import instances_at, points_of
from tilewright import rtc
from tilewright.building.resources import READERS
from tilewright.emit.kernels import Kernel, TargetKernels
from tilewright.errors import Place
from tilewright.model.catalog import Catalog
from tilewright.model.family import Family
from tilewright.model.op_file import built_in_ops
from tilewright.model.target import Target, Targets
from tilewright.rtc.program import program_of_kernel
from tilewright.space.selection import Instance

TARGETS = ("gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201", "sm_80", "sm_90a")


def sample(family: Family, target: Target, each: int, seed: int) -> list[Instance]:
    by_type: dict[object, list[Instance]] = {}
    for instance in instances_at(family, target, points_of(family, "default", target)):
        by_type.setdefault(instance.params["dtype"], []).append(instance)
    draw = random.Random(f"{seed} {target.name} {family.name}").sample
    return [one for listed in by_type.values() for one in draw(listed, min(each, len(listed)))]


def compiles(kernel: Kernel) -> bool:
    kernel_id, _, target, _ = kernel.instance
    try:
        code = rtc.compile_program(program_of_kernel(kernel), rtc.Cache(max_bytes=0))
    except rtc.CompileError as error:
        errors = [line for line in str(error).splitlines() if "error" in line.lower()]
        print(f"FAILED {target.name} {kernel_id}", *errors[:3], sep="\n    ", flush=True)
        return False
    if spills := READERS[target.backend](code)[kernel_id].spills:
        print(f"SPILLS {target.name} {kernel_id}: {spills} registers", flush=True)
    return True


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--target", "targets", multiple=True, default=TARGETS)
@click.option("--family", "names", multiple=True, help="Only these families.")
@click.option("--each", type=click.IntRange(1), default=1, help="Of each family and type.")
@click.option("--seed", default=0)
def main(targets: tuple[str, ...], names: tuple[str, ...], each: int, seed: int) -> None:
    catalog, results = Catalog(), []
    families = [catalog.find(name, Place("--family")) for name in names]
    families = families or [family for op in built_in_ops() for family in catalog.of_op(op)]
    for target in [Targets().find(name, Place("--target")) for name in targets]:
        instances = [one for family in families for one in sample(family, target, each, seed)]
        kernels = TargetKernels(target, instances, catalog)
        passed = [compiles(kernel) for kernel in kernels.instances + kernels.helpers]
        print(f"{target.name}: {sum(passed)} of {len(passed)} kernels compiled", flush=True)
        results += passed
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
