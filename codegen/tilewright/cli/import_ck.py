"""`import-ck`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import click

from tilewright.cli.options import PATH
from tilewright.cli.output import format_option, print_record, print_rows
from tilewright.errors import TilewrightError


@click.command("import-ck")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="SPEC", required=True, help="The spec to write.")
@click.option("--with-disabled", is_flag=True, help="Also take the rows under #if 0.")
@format_option
def import_ck(path: Path, output: Path, with_disabled: bool, form: str) -> None:
    """Turn Composable Kernel's instance lists under PATH into a spec.

    Each row that was not simply imported is reported, with the reason.
    """
    from tilewright.ck.importer.importing import IMPORTED, OTHER, STATUSES, Importer
    from tilewright.ck.importer.spec_text import HEADING, spec_text
    from tilewright.emit.folder import write_if_changed

    if output.exists() and not (HEADING.encode() + b"\n").startswith(
        output.read_bytes()[: len(HEADING)]
    ):
        raise TilewrightError(f"{output} exists, and import-ck did not write it; name another file")
    verdicts = list(Importer().verdicts(path, with_disabled))
    instances = {
        (each.family, frozenset(each.params.items())) for v in verdicts for each in v.instances
    }
    if instances:
        output.parent.mkdir(parents=True, exist_ok=True)
        write_if_changed(output, spec_text(verdicts).encode())

    counts: dict[str, Counter[str]] = {}
    for verdict in sorted(verdicts, key=lambda each: (each.status == OTHER, each.template)):
        counts.setdefault(verdict.template, Counter())[verdict.status] += 1
    templates = [
        {"template": name, "rows": count.total(), **{status: count[status] for status in STATUSES}}
        for name, count in counts.items()
    ]
    reported = [
        {**each.place._asdict(), "template": each.template, "status": each.status, "why": each.why}
        for each in verdicts
        if each.status != IMPORTED
    ]
    if form == "json":
        spec = str(output) if instances else None
        print_record(
            {"spec": spec, "instances": len(instances), "templates": templates, "rows": reported},
            form,
        )
    elif form == "csv":
        print_rows(reported, form)
    else:
        for row in reported:
            # CK's tree has thousands of rows of other templates, which the table below counts.
            if row["status"] != OTHER or len(reported) <= 100:
                click.echo("{file}:{line}: {status}: {why}".format_map(row))
        print_rows(templates, form)
        if instances:
            click.echo(f"{output}: {len(instances):,} instances")
    if not instances:
        raise TilewrightError(f"{path} has no row that can be imported; no spec was written")
