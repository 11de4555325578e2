"""Where the files that ship with Tilewright lie, in a wheel or in a checkout."""

from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1]

CMAKE = ROOT / "cmake"
INCLUDE = ROOT / "include"
OPS = ROOT / "ops"
RUNTIME = ROOT / "runtime"
SCHEMAS = ROOT / "schemas"
TEMPLATES = ROOT / "templates"
FAMILIES = ROOT / "instance_specs" / "families"
TARGETS = ROOT / "instance_specs" / "targets"

# What a compiler needs for the built-in kernels.
INCLUDE_OPTIONS = (f"-I{INCLUDE}", f"-I{OPS}")


@cache
def op_family_folders() -> list[Path]:
    return sorted(OPS.glob("*/families"))


def is_built_in(path: Path) -> bool:
    return any(path.resolve().is_relative_to(each.resolve()) for each in (TEMPLATES, FAMILIES, OPS))
