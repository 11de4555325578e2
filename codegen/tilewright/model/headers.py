"""The device headers that a family can name."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath

from tilewright import paths
from tilewright.errors import unknown
from tilewright.model.document import Node
from tilewright.model.op import OpFolder
from tilewright.model.op_file import built_in_folders

_DEVICE = PurePosixPath("tilewright/device")


@cache
def built_in_headers() -> dict[str, Path]:
    """The files that kernels include, by the name that #include uses."""
    headers = {
        path.relative_to(paths.INCLUDE).as_posix(): path
        for part in ("device", "emu")
        for path in sorted((paths.INCLUDE / "tilewright" / part).rglob("*.hpp"))
    }
    return headers | headers_of(built_in_folders())


def headers_of(folders: Iterable[OpFolder]) -> dict[str, Path]:
    return {name: path for folder in folders for name, path in folder.device_headers().items()}


def read_header(node: Node, folder: OpFolder | None) -> str:
    """`tilewright/device/NAME.hpp` finds a built-in header of that name in any folder."""
    known = built_in_headers() | headers_of([folder] if folder else [])
    asked = PurePosixPath(node.path())
    if str(asked) in known or (
        asked.parts[0] == "tilewright" and (paths.INCLUDE / asked).is_file()
    ):
        return str(asked)
    for name, path in built_in_headers().items():
        if asked == _DEVICE / path.name:
            return name
    raise node.error(
        f"{unknown('header', node.text(), sorted(known))}\nKeep a header of your own in an op "
        "folder's kernels/, or use the template's {% include %}"
    )
