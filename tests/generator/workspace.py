"""A folder to write files in and run commands from. In this process, which is much quicker."""

import json
from pathlib import Path

from click.testing import CliRunner

from support import ROOT
from tilewright.cli.main import cli
from tilewright.errors import TilewrightError
from tilewright.model.family_file import sources_in
from tilewright.model.op_file import built_in_ops

TOY = (Path(__file__).parent / "data" / "toy.yaml").read_text()
PLAIN = (ROOT / "examples/own_family/plain_gemm.yaml").read_text()
PLAIN_TEMPLATE = (ROOT / "examples/own_family/plain_gemm.hpp.j2").read_text()


def edited(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def spec(*entries, targets="gfx942", family=TOY, template=PLAIN_TEMPLATE):
    """Writes spec.yaml, whose first entry is on line 6, and family.yaml."""
    write("family.yaml", family)
    write("plain_gemm.hpp.j2", template)
    head = f"version: 1\nname: kernels\ntargets: {targets}\nfamilies: [family.yaml]\ninstances:\n"
    return write("spec.yaml", head + "".join(f"  - {entry}\n" for entry in entries))


def run(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def rows(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def ids(*arguments):
    return [row["id"] for row in rows("list", *arguments)]


def failure(*arguments):
    """The message. Anything that users would see as a traceback fails the test."""
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    if isinstance(result.exception, TilewrightError | OSError):
        return str(result.exception)
    assert isinstance(result.exception, SystemExit), result.exception or result.output
    return result.stderr


def snapshot(folder):
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): (p.read_bytes(), p.stat().st_mtime_ns) for p in files}


def contents(folder):
    return {name: data for name, (data, _) in snapshot(folder).items()}


def read_family(path):
    (source,) = sources_in(path)
    return source.read(built_in_ops())
