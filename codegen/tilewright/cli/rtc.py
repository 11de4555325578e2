"""`rtc`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tilewright.cli.options import PATH, select_from, spec_argument, target_option
from tilewright.cli.output import format_option, print_rows
from tilewright.errors import TilewrightError, unknown

if TYPE_CHECKING:
    from tilewright.rtc.program import Program
    from tilewright.space.selection import Instance, Selection

    Job = tuple[Instance, Program, dict[str, int]]  # with what a launch needs

_SUFFIXES = {"hip": "hsaco", "cuda": "cubin", "emulator": "so"}


@click.command()
@spec_argument
@target_option
@click.option("-o", "--output", type=PATH, metavar="DIR", required=True, help="Where files go.")
@click.option("--id", "ids", multiple=True, metavar="ID", help="Only this instance. Repeat it.")
@click.option("--helpers", is_flag=True, help="Also the kernels that split-K and repacking launch.")
@format_option
def rtc(
    spec: Path, targets: Sequence[str], output: Path, ids: Sequence[str], helpers: bool, form: str
) -> None:
    """Compile with hiprtc or NVRTC: one ID.hsaco or ID.cubin for each instance.

    With several targets, each gets a folder of its own in DIR.
    """
    from tilewright.emit.folder import write_if_changed
    from tilewright.rtc import compile_program

    selection = select_from(spec, targets)
    rows = []
    for (kernel_id, _, target, _), program, launch in _chosen(selection, ids, helpers):
        code = compile_program(program)
        folder = output / target.slug if len(selection.points) > 1 else output
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{kernel_id}.{_SUFFIXES[target.backend]}"
        write_if_changed(path, code)
        rows.append({"id": kernel_id, "target": target.name, **launch, "file": str(path)})
    print_rows(rows, form)


def _chosen(selection: Selection, ids: Sequence[str], helpers: bool) -> list[Job]:
    from tilewright.ck import is_ck
    from tilewright.emit.kernels import TargetKernels
    from tilewright.rtc.program import program_of_kernel

    listed = {target: list(selection.instances(target)) for target in selection.points}
    known = {instance.id for instances in listed.values() for instance in instances}
    for name in ids:
        if name not in known:
            raise TilewrightError(
                unknown(f"instance of {selection.spec.path}", name, sorted(known))
            )
    jobs: list[Job] = []
    for target, instances in listed.items():
        wanted = [instance for instance in instances if not ids or instance.id in ids]
        jobs += (_ck_job(instance) for instance in wanted if is_ck(instance.family))
        native = [instance for instance in wanted if not is_ck(instance.family)]
        found = TargetKernels(target, native, selection.spec.catalog)
        for kernel in found.instances + (found.helpers if helpers else []):
            launch = {"threads": kernel.threads, "dynamic_lds_bytes": kernel.dynamic_lds_bytes}
            jobs.append((kernel.instance, program_of_kernel(kernel), launch))
    return jobs


def _ck_job(instance: Instance) -> Job:
    from tilewright.ck.rtc import program_of_ck
    from tilewright.ck.shards import cost_of

    launch = {"threads": cost_of(instance).threads, "dynamic_lds_bytes": 0}
    return instance, program_of_ck(instance), launch
