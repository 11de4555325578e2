"""The command group. Commands import what is heavy only when they run."""

from __future__ import annotations

import gc
import io
import sys

import click

from tilewright import __version__, paths
from tilewright.cli.comparing import diff, report
from tilewright.cli.compiling import build, merge
from tilewright.cli.completers import add_completers
from tilewright.cli.doctor import doctor
from tilewright.cli.editing import completion, schema
from tilewright.cli.explaining import explain
from tilewright.cli.import_ck import import_ck
from tilewright.cli.inspecting import list_targets, show
from tilewright.cli.listing import list_instances
from tilewright.cli.making import check, generate
from tilewright.cli.measuring import bench, tune
from tilewright.cli.new import new
from tilewright.cli.rtc import rtc
from tilewright.errors import TilewrightError


def _print_cmake_dir(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(paths.CMAKE)
        context.exit()


@click.group(
    commands=[
        list_instances,
        show,
        explain,
        diff,
        report,
        generate,
        build,
        merge,
        check,
        rtc,
        bench,
        tune,
        new,
        import_ck,
        list_targets,
        doctor,
        schema,
        completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="tilewright")
@click.option(
    "--cmake-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_cmake_dir,
    help="Print the folder to put on CMAKE_PREFIX_PATH, and exit.",
)
def cli() -> None:
    """Turn a short YAML spec into a GPU kernel library."""


add_completers(cli)


def main() -> None:
    gc.set_threshold(100_000)  # instances are many, and hold no cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale: what is printed is saved, and files are read as UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        cli(prog_name="tilewright")
    except (TilewrightError, OSError) as error:
        sys.exit(f"error: {error}")
    except UnicodeEncodeError as error:  # a file's name, on its way to the system
        sys.exit(f"error: {error.encoding} cannot spell {error.object[:200]!r}; set PYTHONUTF8=1")
