"""The CUDA launch path against a stand-in: early starts, and a driver that is too old."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, build, cli
from tilewright.building.toolchain import find_nvcc, version_of

STAND_IN = Path(__file__).with_name("cuda_stand_in.c")
CALLER = """
import sys, numpy, tilewright
from tilewright.run.arrays import NumPy

NumPy.backend = lambda self, device: "cuda"  # nothing will read the arrays
library, x = tilewright.load(sys.argv[1]), numpy.zeros((8, 65536), "f4")
library.reduce(x, 1, splits=2)
library.softmax(x)
library.gemm(x, x.T)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the driver, and a library in `out`."""
    tmp_path = tmp_path_factory.mktemp("cuda")
    entries = [
        {"op": "reduce", "dtype": "f32", "reduction": "sum", "preset": "minimal"},
        {"op": "softmax", "dtype": "f32", "threads": 64, "vec": 4},
        {"family": "plain_gemm", "dtype": "f32", "layout": "rcr", "threads": 64},
    ]
    families = ["tests/released/data/softmax/softmax.yaml", "examples/own_family/plain_gemm.yaml"]
    build(tmp_path, entries, ["sm_90a"], families=[str(ROOT / f) for f in families])

    needed = re.findall(r'cuda_\["(\w+)"\]', (ROOT / "runtime/cuda_backend.cpp").read_text())
    aliases = [f"-Wl,--defsym={n}=succeed" for n in needed if f" {n}(" not in STAND_IN.read_text()]
    driver = tmp_path / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", STAND_IN, *aliases, "-o", driver], check=True)
    return tmp_path


def test_a_driver_that_is_too_old_for_the_code_is_named(folder):
    toolkit = re.search(r"release (\d+)", version_of(find_nvcc("sm_90a")))[1]
    old = {"LD_LIBRARY_PATH": str(folder), "STAND_IN_IS_OLD": "1"}
    words = cli("check", folder / "out", env=old, ok=False).stdout
    assert f"too old: it supports CUDA 11.8, and this code is from CUDA {toolkit}" in words
    found = json.loads(cli("doctor", "--format", "json", env=old).stdout)
    (driver,) = (row for row in found if row["what"] == "CUDA driver")
    assert not driver["found"] and f"too old for code from CUDA {toolkit}" in driver["detail"]
    assert "580 or later for CUDA 13" in driver["detail"]


def test_built_in_kernels_start_early_and_those_of_users_do_not(folder):
    printed = subprocess.check_output(
        [sys.executable, "-c", CALLER, folder / "out"],
        env={"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": ":".join(sys.path)},
        text=True,
    )
    assert [re.sub(r"_f32\w*", "", line) for line in printed.splitlines()] == [
        "reduce early",
        "reduce_finish early",
        "softmax in order",
        "plain_gemm in order",
    ]
