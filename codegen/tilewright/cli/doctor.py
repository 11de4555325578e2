"""`doctor`: what was found, and how to get what is missing."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Iterator

import click

from tilewright.cli.output import Row, format_option, print_rows
from tilewright.errors import TilewrightError

# By CUDA's major version, from its compatibility table.
_FIRST_DRIVER = {12: 525, 13: 580}


def _loadable(*names: str) -> str | None:
    for name in names:
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return name
    return None


def _row(what: str, found: str | None, needed_for: str, advice: str) -> Row:
    return {"what": what, "found": bool(found), "for": needed_for, "detail": found or advice}


def _version(library: str, function: str) -> int:
    version = ctypes.c_int()
    ctypes.CDLL(library)[function](ctypes.byref(version))
    return version.value


def _hip_runtime() -> Row:
    """It is looked for as runtime/hip_backend.cpp does."""
    names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"]
    own = [f"{prefix}/lib/libamdhip64.so" for prefix in [os.environ.get("ROCM_PATH")] if prefix]
    advice = "install a ROCm that supports your GPU, 6.0 or later, and set ROCM_PATH"
    if found := _loadable(*own, *names, "/opt/rocm/lib/libamdhip64.so"):
        major, minor = divmod(_version(found, "hipRuntimeGetVersion") // 100_000, 100)
        found = f"{found}, HIP {major}.{minor}"
        if major < 6:
            found, advice = None, f"{found}, is too old: {advice}"
    return _row("HIP runtime", found, "running on AMD", advice)


def _cuda_driver(nvcc: str | None, nvrtc: str) -> Row:
    """The code of a later CUDA than the driver's does not load."""
    from tilewright.building.toolchain import version_of

    names = f"{version_of(nvcc) if nvcc else ''} {nvrtc}"
    releases = re.findall(r"(?:release |libnvrtc\.so\.)(\d+)", names)
    toolkit = max(map(int, releases), default=min(_FIRST_DRIVER))
    needs = [f"{first} or later for CUDA {n}" for n, first in _FIRST_DRIVER.items() if n >= toolkit]
    advice = f"install NVIDIA's driver: {', '.join(needs) or f'one for CUDA {toolkit}'}"
    if found := _loadable("libcuda.so.1"):
        major, minor = divmod(_version(found, "cuDriverGetVersion") // 10, 100)
        found = f"{found}, CUDA {major}.{minor}"
        if major < toolkit:
            found, advice = None, f"{found}, is too old for code from CUDA {toolkit}; {advice}"
    return _row("CUDA driver", found, "running on NVIDIA", advice)


def _run_time_compiler(name: str, backend: str, vendor: str) -> Row:
    from tilewright.rtc.compilers import compiler_path

    path, advice = None, ""
    try:
        path = str(compiler_path(backend))
    except TilewrightError as missing:
        advice = str(missing).partition("\n")[0]
    return _row(name, path, f"rtc and jit on {vendor}", advice)


def _findings() -> Iterator[Row]:
    from tilewright.building import native, toolchain
    from tilewright.model.target import Targets

    advice, targets = toolchain.ADVICE, Targets()
    yield _row("C++ compiler", toolchain.find_program("c++"), "every build, and rtc", advice["c++"])
    yield _row("cmake", toolchain.find_program("cmake"), "every build", advice["cmake"])
    yield _row("ninja", toolchain.find_program("ninja"), "faster builds", advice["ninja"])
    for backend, compiler in (("hip", "clang"), ("cuda", "nvcc")):
        served: dict[str | None, list[str]] = {}
        for name, target in targets.known.items():
            if target.backend == backend:
                served.setdefault(toolchain.find_compiler(backend, name), []).append(name)
        for path, names in served.items():
            yield _row(compiler, path, " ".join(names), advice[backend])

    zstd = _loadable("libzstd.so.1")
    yield _row("zstd", zstd, "running any kernel", "Debian: apt install libzstd1")
    yield _hip_runtime()
    hiprtc = _run_time_compiler("hiprtc", "hip", "AMD")
    nvrtc = _run_time_compiler("NVRTC", "cuda", "NVIDIA")
    yield _cuda_driver(toolchain.find_compiler("cuda", "sm_80"), nvrtc["detail"])
    yield from (hiprtc, nvrtc)
    gpus = " ".join([*native.nvidia_gpus(), *native.amd_gpus()])
    yield _row("GPU", gpus, "speed", "the emu- targets run AMD kernels on the CPU")
    target, why = native.choose_native(targets)
    yield _row("native", f"{target.name}: {why}", "--target native", "")


@click.command()
@format_option
def doctor(form: str) -> None:
    """Say which tools were found, and how to get the rest."""
    print_rows(_findings(), form)
