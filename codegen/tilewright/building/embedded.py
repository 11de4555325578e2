"""What a library carries for run-time compilation. runtime/sources.cpp reads it.

It is names and texts in turn, each ended by a zero byte. A header's name is its include path, a
kernel's is "TARGET ID", and that of a target's options "TARGET ".
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tilewright import paths
from tilewright.building.toolchain import code_object_flags, compile_command
from tilewright.emit.planners import MAX_SOURCE_BYTES
from tilewright.manifest import Manifest
from tilewright.model.headers import built_in_headers, headers_of
from tilewright.model.op import OpFolder
from tilewright.text_file import read_text

# In a shard, the includes come first and a KernelInfo ends each kernel.
_INCLUDES = re.compile(r"(?:^#include .*\n)+", re.MULTILINE)
_KERNEL_END = re.compile(r"\n#if .*\nnamespace tw::info \{\n.* KernelInfo (\w+)\{.*\n\}\n#endif\n")


def device_headers(folders: Iterable[OpFolder] = ()) -> dict[str, str]:
    """The built-in ones, and those of these op folders."""
    headers = built_in_headers() | headers_of(folders)
    return {name: read_text(path, MAX_SOURCE_BYTES) for name, path in headers.items()}


def run_time_options(backend: str, architecture: str, generation: str) -> tuple[str, ...]:
    """All but the architecture's own option."""
    if backend == "emulator":
        return tuple(compile_command(backend, architecture, generation, "c++")[1:])
    if backend == "hip":
        return ("-std=c++17", "-O3", *code_object_flags(architecture))
    # NVRTC takes a function without a mark, such as a user's functor, for host code.
    return ("-std=c++17", "-default-device")


def release_id() -> str:
    """Of all that a library's runtime and a kernel that is compiled later must agree on."""
    files = [path for each in (paths.FAMILIES, paths.OPS) for path in sorted(each.rglob("*.yaml"))]
    files.append(paths.RUNTIME / "table.hpp")
    texts = [*device_headers().values(), *(path.read_text("utf-8") for path in files)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def embedded_sources(library: Manifest, sources: Path) -> bytes:
    custom = sources / "src/ops"
    texts = device_headers() | {
        path.relative_to(custom).as_posix(): path.read_text("utf-8")
        for path in sorted(custom.glob("*/kernels/**/*.hpp"))
    }
    for target in library["targets"]:
        options = run_time_options(target["backend"], target["architecture"], target["generation"])
        texts[f"{target['name']} "] = "".join(f"{option}\n" for option in options)
        for shard in target["shards"]:
            text = (sources / "src/kernels" / target["slug"] / f"{shard}.hpp").read_text("utf-8")
            texts |= {f"{target['name']} {name}": source for name, source in _kernels_in(text)}
    return "".join(f"{name}\0{text}\0" for name, text in texts.items()).encode()


def _kernels_in(shard: str) -> Iterator[tuple[str, str]]:
    includes = _INCLUDES.search(shard)
    assert includes
    parts = _KERNEL_END.split(shard[includes.end() :])
    for source, kernel_id in zip(parts[:-1:2], parts[1::2], strict=True):
        yield kernel_id, includes[0] + source
