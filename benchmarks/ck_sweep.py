"""Compiles a seeded sample of a spec's CK instances that CK itself does not list.

CK_ROOT names CK's source tree. It exits with 1 unless all compile, each to kernels whose LDS is
what the family says. The default takes about 45 CPU minutes.
"""

from __future__ import annotations

import json
import random
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from process_cost import DATA, measure
from tilewright.building.native import resolve_targets
from tilewright.building.resources import amd_resources
from tilewright.ck.headers import find_headers
from tilewright.ck.importer.importing import Importer
from tilewright.ck.shards import cost_of
from tilewright.ck.sources import render_instances
from tilewright.ck.toolchain import compile_command
from tilewright.cli.options import PATH
from tilewright.emit.templates import Template
from tilewright.model.spec import read_spec
from tilewright.space.search import decoder
from tilewright.space.selection import Instance, select

BATCH = 5  # instances in a file share the cost of CK's headers
DEVICE_ONLY = ("--cuda-device-only", "--no-gpu-bundle-output")
NO_ARRAYS_IN_LDS = ("-mllvm", "-disable-promote-alloca-to-lds")


def sample(
    path: Path, target_name: str, count: int, seed: int, library: Path
) -> Iterator[list[Instance]]:
    """The same number from each entry, which names one family."""
    verdicts = Importer().verdicts(library, with_disabled=True)
    listed = {each.family.id_of(each.params) for verdict in verdicts for each in verdict.instances}
    spec = read_spec(path)
    (target,) = resolve_targets(spec, [target_name], print)
    for entry in spec.entries:
        ((family, points),) = (
            select(replace(spec, entries=[entry]), [target]).points[target].items()
        )
        shuffled = random.Random(seed).sample(sorted(points), len(points))
        drawn = (
            Instance(family.id_of(p), family, target, p) for p in map(decoder(family), shuffled)
        )
        unlisted = (instance for instance in drawn if instance.id not in listed)
        print(f"{family.name}: drawing from {len(points):,} instances")
        yield [next(unlisted) for _ in range(count // len(spec.entries))]


def fault_of(command: list[str], batch: Sequence[Instance]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        source, code_object = Path(scratch, "batch.cpp"), Path(scratch, "batch.co")
        Path(scratch, "instances.hpp").write_bytes(render_instances(batch))
        source.write_text(Template(DATA / "ck_batch.cpp.j2").render({"ids": [i.id for i in batch]}))
        cost = measure(*command, *DEVICE_ONLY, source, "-o", code_object)
        modelled = sum(cost_of(instance).compile_seconds for instance in batch)
        print(
            f"{len(batch)} of {batch[0].family.name}: {cost.cpu_seconds:.0f} s of CPU time "
            f"({modelled:.0f} s modelled), {cost.peak_mib:.0f} MiB",
            flush=True,
        )
        if not cost.succeeded:
            return "\n".join(
                ["the compile failed", *re.findall(r".{,200}error: .{,300}", cost.output)]
            )
        # For parameters that it dislikes, CK compiles an empty kernel, which has no LDS.
        sizes = {each.lds_bytes for each in amd_resources(code_object.read_bytes()).values()}
    absent = {cost_of(instance).lds_bytes for instance in batch} - sizes
    if absent and NO_ARRAYS_IN_LDS[-1] not in command:
        # clang may have put threads' own arrays in the LDS that CK left free.
        return fault_of([*command, *NO_ARRAYS_IN_LDS], batch)
    return f"no kernel has {absent} bytes of LDS; they have {sizes}" if absent else ""


@click.command(help=__doc__)
@click.argument("spec", type=PATH, default=DATA / "ck_sweep.yaml")
@click.option("--target", default="gfx942")
@click.option("--count", default=60)
@click.option("--seed", default=0)
@click.option("--record", type=PATH, help="Keeps the ids that passed, so that a run can resume.")
def main(spec: Path, target: str, count: int, seed: int, record: Path | None) -> None:
    headers = find_headers()
    command = compile_command(headers, [target])
    by_target = json.loads(record.read_text())["passed"] if record and record.exists() else {}
    passed = by_target.setdefault(target, [])
    drawn = list(sample(spec, target, count, seed, headers.ck.parent / "library"))
    left = [[each for each in instances if each.id not in passed] for instances in drawn]
    batches = [each[i : i + BATCH] for i in range(0, count, BATCH) for each in left if each[i:]]
    for batch in batches:
        fault = fault_of(command, batch)
        if not fault:
            passed += [instance.id for instance in batch]
            if record:
                record.write_text(json.dumps({"version": 1, "passed": by_target}, indent=1))
        elif len(batch) > 1:
            print(fault, flush=True)
            batches += [[instance] for instance in batch]
        else:
            print(f"FAILED {batch[0].id}\n{fault}", flush=True)
    good = [instance.id in passed for instances in drawn for instance in instances]
    print(f"{sum(good)} of {len(good)} compile for {target} with {Path(command[0]).name}")
    sys.exit(not good or not all(good))


if __name__ == "__main__":
    main()
