"""The compiler and the flags for CK's instances, which hold host code as well as kernels."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tilewright import manifest, paths
from tilewright.building.memory import budget_mib
from tilewright.building.toolchain import MissingTool, clang_candidates, code_object_flags
from tilewright.ck.headers import Headers, find_headers, rocm_prefixes
from tilewright.emit.folder import write_atomically, write_if_changed
from tilewright.emit.templates import render

ADVICE = (
    "install ROCm and set ROCM_PATH, or install a clang that suits HIP's headers, with lld, its "
    "tools and ROCm's device libraries (Debian: apt install clang-19 clang-tools-19 lld-19)"
)
_FLAGS = (
    *("-x", "hip", "-O3", "-DNDEBUG", "-fPIC", "-c"),
    *("-mllvm", "-amdgpu-function-calls=false"),  # across a call, CK's tiles would leave registers
)


def compile_command(headers: Headers, architectures: Sequence[str]) -> list[str]:
    """Compiles a shard to an object, once given a source and an output."""
    flags = [*_FLAGS, *headers.flags, *rocm_flags(headers), *code_object_flags(*architectures)]
    flags += [f"--offload-arch={architecture}" for architecture in architectures]
    complaints = ""
    for clang in dict.fromkeys(path for path in clang_candidates() if os.access(path, os.X_OK)):
        with tempfile.TemporaryDirectory(prefix="tilewright-") as scratch:
            probe: list[str | Path] = [
                clang,
                *flags,
                paths.TEMPLATES / "ck" / "probe.hip",
                "-o",
                f"{scratch}/probe.o",
            ]
            result = subprocess.run(probe, capture_output=True, text=True, errors="replace")
        if result.returncode == 0:
            return [os.path.abspath(clang), *flags]
        reason = re.search(r"error: .*|\Z", result.stderr)
        complaints += f"\n  {clang}: {reason and reason[0]}"
    raise MissingTool(f"no compiler builds CK for {', '.join(architectures)}: {ADVICE}{complaints}")


def rocm_flags(headers: Headers) -> Iterator[str]:
    """clang finds these by itself only in a whole ROCm install."""
    yield f"--rocm-path={headers.hip.parent}"
    version = (headers.hip / "hip" / "hip_version.h").read_text()
    numbers = re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)", version)
    yield f"--hip-version={'.'.join(numbers)}"
    if bitcode := _in_rocm("amdgcn/bitcode/ocml.bc", "lib/amdgcn/bitcode/ocml.bc"):
        yield f"--rocm-device-lib-path={bitcode.parent}"


def _in_rocm(*names: str) -> Path | None:
    files = (prefix / name for prefix in rocm_prefixes() for name in names)
    return next(filter(Path.is_file, files), None)


def write_toolchain(sources: Path, output: Path, memory: str) -> None:
    """The variables that cmake/TilewrightCk.cmake reads."""
    targets = manifest.read_manifest(sources / manifest.SOURCE_FILE)["targets"]
    headers = find_headers()
    lists = {
        "compile": compile_command(headers, [target["architecture"] for target in targets]),
        "ck_folders": headers.folders,
        "ck_definitions": headers.definitions,
        "hip_runtime": [_in_rocm("lib/libamdhip64.so") or "amdhip64"],
        "budget_mib": [budget_mib(memory)],
    }
    write_if_changed(output, render("list.cmake.j2", lists=lists))


def write_manifest(sources: Path, objects: Path, output: Path) -> None:
    """The generated manifest, with the id of this build."""
    built = manifest.read_manifest(sources / manifest.SOURCE_FILE)
    digest = hashlib.sha256(built["source_id"].encode())
    for shard in manifest.ck_shard_names(built):
        digest.update((objects / f"{shard}.o").read_bytes())
    built["build_id"] = digest.hexdigest()[:32]
    output.mkdir(parents=True, exist_ok=True)
    write_atomically(output / "manifest.py", (sources / "src" / "manifest.py").read_bytes())
    write_atomically(output / manifest.FILE, manifest.encode_manifest(built))
