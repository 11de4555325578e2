"""`schema` and `completion`, which serve editors and shells."""

from __future__ import annotations

import json

import click


@click.command()
@click.argument("kind", type=click.Choice(["spec", "family", "op"], case_sensitive=False))
def schema(kind: str) -> None:
    """Print the JSON Schema of specs, family files or op.yaml, for an editor."""
    from tilewright.model.schemas import SCHEMAS

    click.echo(json.dumps(SCHEMAS[kind](), indent=1))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands, targets, axes and ids."""
    from click.shell_completion import shell_complete

    command = context.find_root().command
    shell_complete(command, {}, "tilewright", "_TILEWRIGHT_COMPLETE", f"{shell}_source")
