"""`build` and `merge`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from tilewright.cli.options import PATH, select_from, spec_argument, target_option
from tilewright.cli.output import format_option, note, print_record

_jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(1), help="Compiles at once; one a core otherwise."
)
_memory_option = click.option(
    "--memory",
    metavar="SIZE",
    default="",
    help="What the compiles may take together, such as 8G, whatever -j says. The default is "
    "TILEWRIGHT_MEMORY, or three quarters of the memory.",
)


@click.command()
@spec_argument
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Where all goes.")
@target_option
@_jobs_option
@_memory_option
@click.option("--shard", metavar="I/N", help="Compile one of N parts of the kernels, for `merge`.")
@click.option("--dry-run", is_flag=True, help="Print the count and the expected time, and stop.")
@format_option
def build(
    spec: Path,
    output: Path | None,
    targets: Sequence[str],
    jobs: int | None,
    memory: str,
    shard: str | None,
    dry_run: bool,
    form: str,
) -> None:
    """Generate, then compile with CMake."""
    from tilewright.building.build_tree import read_limits
    from tilewright.building.shortcut import Shortcut

    if output is None and not dry_run:
        raise click.UsageError("Missing option '-o' / '--output'.")
    limits = read_limits(jobs, memory)
    shortcut = Shortcut(spec, targets, output) if output and not dry_run and shard is None else None
    if output and shortcut and (summary := shortcut.take(limits, note)):
        print_record(summary | {"library": str(output / summary["library"])}, form)
        return

    from tilewright import driver
    from tilewright.building.parts import parse_share

    share = None if shard is None else parse_share(shard)
    selection = select_from(spec, targets, for_library=True)
    estimate = driver.estimate_build(selection, limits, share.of if share else 1)
    note(str(estimate))
    if output is None or dry_run:
        print_record(estimate._asdict(), form)
    elif share:
        summary = driver.build_part(selection, output, limits, share)
        print_record(summary | {"part": str(output / summary["part"])}, form)
    else:
        summary = driver.build(selection, output, limits, shortcut)
        print_record(summary | {"library": str(output / summary["library"])}, form)


@click.command()
@spec_argument
@click.argument("given", metavar="PART_OR_DIR...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, metavar="DIR", required=True, help="Where all goes.")
@_jobs_option
@_memory_option
@format_option
def merge(
    spec: Path, given: Sequence[Path], output: Path, jobs: int | None, memory: str, form: str
) -> None:
    """Make the library from the parts of `build --shard`. This needs no GPU compiler."""
    from tilewright import driver
    from tilewright.building.build_tree import read_limits
    from tilewright.building.parts import Parts

    limits, parts = read_limits(jobs, memory), Parts(given)
    summary = driver.merge(
        select_from(spec, parts.targets, for_library=True), output, limits, parts
    )
    print_record(summary | {"library": str(output / summary["library"])}, form)
