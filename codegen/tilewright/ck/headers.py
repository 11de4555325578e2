"""Finds Composable Kernel's headers, and the HIP headers that they include."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from tilewright import paths
from tilewright.building.toolchain import MissingTool

ADVICE = "install ROCm with composablekernel-dev, or set CK_ROOT to a prefix with include/ck"


class Headers(NamedTuple):
    ck: Path  # the folder that holds ck/
    hip: Path  # the folder that holds hip/

    @property
    def folders(self) -> list[Path]:
        """CK's source tree, unlike an install, keeps its factory apart and has no ck/config.h."""
        folders = [self.ck, self.ck.parent / "library" / "include", self.hip]
        if not (self.ck / "ck" / "config.h").is_file():
            folders.append(paths.TEMPLATES / "ck" / "unconfigured")
        return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]

    @property
    def definitions(self) -> list[str]:
        """CK's host code uses a macro that HIP has had only since ROCm 6."""
        is_old = not (self.hip / "hip" / "amd_detail" / "hip_assert.h").is_file()
        return ["__HIP_PLATFORM_AMD__", *(["__hip_assert=assert"] if is_old else [])]

    @property
    def flags(self) -> list[str]:
        """What any compiler needs to read them, for the host or for a GPU."""
        # As a system folder, /usr/include would come before the C++ library's own headers.
        folders = [folder for folder in self.folders if folder != Path("/usr/include")]
        defined = (f"-D{definition}" for definition in self.definitions)
        return ["-std=c++20", *defined, *(f"-isystem{path}" for path in folders)]


def rocm_prefixes() -> list[Path]:
    named = (os.environ.get(name) for name in ("CK_ROOT", "ROCM_PATH"))
    return [Path(prefix).absolute() for prefix in (*named, "/opt/rocm", "/usr") if prefix]


def find_ck() -> Path:
    """Raises MissingTool, with advice. A CK_ROOT without CK is an error, not passed over."""
    prefixes = rocm_prefixes()
    return _holding("ck/ck.hpp", prefixes[:1] if os.environ.get("CK_ROOT") else prefixes, ADVICE)


def find_headers() -> Headers:
    advice = "install ROCm, and set ROCM_PATH"
    return Headers(find_ck(), _holding("hip/hip_runtime.h", rocm_prefixes(), advice))


def _holding(header: str, prefixes: list[Path], advice: str) -> Path:
    for prefix in prefixes:
        if (prefix / "include" / header).is_file():
            return prefix / "include"
    raise MissingTool(f"include/{header} is not in {' or '.join(map(str, prefixes))}: {advice}")
