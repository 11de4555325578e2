"""`new`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from tilewright import paths
from tilewright.cli.options import PATH
from tilewright.cli.output import format_option, note, print_rows
from tilewright.errors import Place, SpecError, TilewrightError

_PLACEHOLDER = "my_op"


@click.command()
@click.argument("name")
@click.option("-o", "--output", type=PATH, metavar="DIR", help="The default is NAME.")
@format_option
def new(name: str, output: Path | None, form: str) -> None:
    """Write a working op folder of your own, with a spec and a workload."""
    import keyword

    from tilewright.model.document import checked_name
    from tilewright.model.spec import library_name

    place = Place("NAME")
    library_name(f"{checked_name(name, place)}_kernels", place)
    if keyword.iskeyword(name):
        raise SpecError(place, f"the name {name!r} is taken")
    folder, source = output or Path(name), paths.TEMPLATES / "new"
    texts = {
        folder / str(path.relative_to(source)).replace(_PLACEHOLDER, name): path.read_text("utf-8")
        for path in sorted(source.rglob("*.*"))
        if path.suffix != ".pyc"
    }
    for path in texts:
        if path.exists() or path.is_symlink():
            raise TilewrightError(
                f"{path} exists, and `new` replaces nothing; name a folder with -o"
            )
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text.replace(_PLACEHOLDER, name))
    print_rows([{"file": str(path)} for path in texts], form)
    spec, built = (shlex.quote(str(folder / each)) for each in ("spec.yaml", "build"))
    note(f"next: tilewright build {spec} -o {built} && tilewright check {built}")
