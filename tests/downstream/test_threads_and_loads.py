"""The C interface under ThreadSanitizer, and what it loads and allocates."""

import pytest

from downstream_support import compile_client, run
from large_library import build_large_library
from support import ROOT, cli, need, write_spec
from tilewright.building.toolchain import find_program

SANITIZE = "-fsanitize=thread"


def run_threads(folder, name, *libraries):
    options = (SANITIZE, f"-DLIBRARY={name}_library", "-Wl,--no-as-needed")
    client = compile_client("many_threads", folder, *options, libraries=libraries)
    return run(client, folder / "tuning.tsv", env={"ROCM_PATH": str(folder)})


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitized")
    gemm = {"op": "gemm", "dtype": "f16", "layout": "rcr", "preset": "minimal"}
    cli("build", write_spec(folder, [gemm]), "-o", folder / "out", env={"CXXFLAGS": SANITIZE})
    return folder / "out"


def test_5000_instances_load_only_what_runs_and_16_threads_do_not_race(emulated, tmp_path):
    objects = list(emulated.glob(".tilewright-build/**/tilewright_*.dir/**/*.o"))
    library = build_large_library(tmp_path, SANITIZE, runtime_objects=objects)
    hip = tmp_path / "lib/libamdhip64.so"
    hip.parent.mkdir()
    stand_in = ROOT / "tests/runtime/hip_stand_in.cpp"
    run(need(find_program("c++"), "c++"), "-shared", "-fPIC", stand_in, "-o", hip)
    assert run_threads(tmp_path, "large", library, hip) == "done\n"


def test_16_threads_do_not_race_on_the_emulator(emulated, tmp_path):
    assert run_threads(tmp_path, "kernels", emulated / "libkernels.so") == "done\n"
