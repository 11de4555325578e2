"""What the tests of downstream use share."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from support import ROOT, gpu_target, need
from tilewright.building.toolchain import MissingTool, find_program
from tilewright.rtc.compilers import compiler_path

HERE = Path(__file__).resolve().parent
PLACES = ["emulated", "gpu"]
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")


def rocm_prefix():
    prefixes = [*map(os.environ.get, ("TILEWRIGHT_TEST_ROCM", "ROCM_PATH")), "/opt/rocm"]
    return next((p for p in prefixes if p and list(Path(p).glob("lib/libhiprtc.so*"))), None)


def target_at(place):
    return gpu_target() if place == "gpu" else "emu-gfx942"


def need_run_time_compiler(target):
    """Returns the environment in which a C++ program finds the same compiler."""
    if target.startswith("emu-"):
        return {}
    backend, variable = ("hip", "ROCM_PATH") if target.startswith("gfx") else ("cuda", "CUDA_PATH")
    try:
        path = compiler_path(backend)
    except MissingTool as error:
        return need(None, str(error))
    return {variable: str(path.resolve().parents[1])}


def run(*command, ok=True, env=None):
    """Returns stdout and stderr. `ok` says whether the command must succeed or must fail."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    result = subprocess.run(
        list(map(str, command)),
        env=os.environ | {"PATH": path} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (result.returncode == 0) == ok, result.stdout[-8000:]
    return result.stdout


@cache
def real_cmake():
    """PyPI's `cmake` is a Python script, which cannot run where a test hides Python."""
    with tempfile.NamedTemporaryFile("w") as script:
        print('message("${CMAKE_COMMAND}")', file=script, flush=True)
        return run(need(find_program("cmake"), "cmake"), "-P", script.name).strip()


def cmake(*arguments, **options):
    return run(real_cmake(), *arguments, **options)


def compile_client(name, folder, *options, libraries=()):
    """Builds one of this folder's programs against the checkout's headers."""
    program = folder / name
    linked = [word for each in libraries for word in (each, f"-Wl,-rpath,{each.parent}")]
    run(
        *(need(find_program("c++"), "c++"), "-std=c++17", *STRICT, *options),
        *(f"-I{ROOT}/include", HERE / f"{name}.cpp", *linked, "-ldl", "-pthread", "-o", program),
    )
    return program
