"""The package composable_kernel, which presents a library's instances as CK's objects."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from tilewright import paths
from tilewright.building.toolchain import MissingTool
from tilewright.ck.headers import find_headers
from tilewright.emit.folder import open_folder
from tilewright.emit.templates import render

_LISTS = "ck/library/tensor_operation_instance/gpu"
_INCLUDE = re.compile(r'^#include\s+(<[\w./]+>|"ck/[\w./]+")', re.MULTILINE)


def stand_in_headers(prefix: Path) -> Iterator[tuple[str, bytes]]:
    """One for each header of CK's that has a factory. It includes the same interfaces."""
    # An installed CK has these beside its other headers, and its source tree under library/.
    roots = [r for r in (prefix / "include", prefix / "library/include") if (r / _LISTS).is_dir()]
    if not roots:
        raise MissingTool(f"{prefix} has no include/{_LISTS}: the adapter needs all CK's headers")
    for path in sorted((roots[0] / _LISTS).rglob("*.hpp")):
        text = path.read_text(errors="replace")
        if "struct DeviceOperationInstanceFactory" in text:
            includes = [header for header in _INCLUDE.findall(text) if _LISTS not in header]
            name = f"include/{path.relative_to(roots[0])}"
            yield name, render("ck/adapter_stand_in.hpp.j2", includes=includes)


def write_package(name: str, package: Path, workspace: str) -> None:
    prefix = find_headers().ck.parent
    files = {
        "composable_kernelConfig.cmake": render(
            "ck/adapter_config.cmake.j2", name=name, ck_prefix=prefix
        ),
        "composable_kernelConfigVersion.cmake": render("ck/adapter_version.cmake.j2"),
        "include/tilewright_ck_factory.hpp": render(
            "ck/adapter_factory.hpp.j2", name=name, workspace=workspace
        ),
        **dict(stand_in_headers(prefix)),
    }
    if not (prefix / "include/ck/config.h").is_file():  # a source tree
        files["include/ck/config.h"] = (
            paths.TEMPLATES / "ck/unconfigured/ck/config.h"
        ).read_bytes()
    with open_folder(package) as folder:
        folder.sync("adapter", files)
