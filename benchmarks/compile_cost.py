"""CPU time, peak memory and spills of compiling the default f16 GEMM preset for gfx942."""

import sys
from pathlib import Path

import click

from process_cost import DATA
from shard_compiler import compile_shard
from tilewright.cli.options import PATH, select_from, target_option
from tilewright.emit.kernels import TargetKernels


@click.command(help=__doc__)
@click.argument("spec", type=PATH, default=DATA / "default_f16.yaml")
@target_option
def main(spec: Path, targets: tuple[str, ...]) -> None:
    selection = select_from(spec, targets)
    for target in selection.points:
        kernels = TargetKernels(target, selection.instances(target), selection.spec.catalog)
        results = [compile_shard(shard) for shard in kernels.shards]
        for cost, *_ in results:
            if not cost.succeeded:
                sys.exit(cost.output)
        cpu_seconds, count = sum(cost.cpu_seconds for cost, *_ in results), len(kernels.instances)
        spills = {n: r.spills for each in results for n, r in each.resources.items() if r.spills}
        print(f"{target.name}: {count} instances and {len(kernels.helpers)} helpers")
        print(f"  CPU time     {cpu_seconds:.1f} s, {cpu_seconds / count:.2f} s an instance")
        print(f"  peak memory  {max(cost.peak_mib for cost, *_ in results):.0f} MiB")
        print(f"  spills       {spills or 'none'}")


if __name__ == "__main__":
    main()
