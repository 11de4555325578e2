"""One instance of each template, through the real CK: ahead of time, and under hiprtc."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from ck_compile_cost import ck_kernels
from ck_support import CONV, MULTIPLE_D, V3
from support import cli, need, need_ck, write_spec
from tilewright.building.resources import amd_resources
from tilewright.building.toolchain import find_program
from tilewright.ck.toolchain import rocm_flags

SMALL = {"tile_m": 32, "tile_n": 32, "tile_k": 32, "threads": 64, "xdl": 32}
ENTRIES = [V3 | SMALL, MULTIPLE_D | SMALL | {"epilogue": "bilinear"}, CONV | SMALL]


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def rocm():
    need_ck()
    prefix = os.environ.get("TILEWRIGHT_TEST_ROCM") or os.environ.get("ROCM_PATH")
    return {"ROCM_PATH": need(prefix, "ROCm's runtime and device libraries")}


@pytest.fixture(scope="module")
def built(rocm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    spec = write_spec(folder, ENTRIES, ["gfx942"], "three")
    cli("build", spec, "-o", folder / "out dir", "-j", 64, "--memory", "4G", env=rocm)
    return folder / "out dir"


def test_each_template_compiles_to_the_kernels_that_the_manifest_promises(built):
    manifest = json.loads((built / "manifest.json").read_text())
    assert manifest["build_id"] and (built / manifest["library"]).is_file()
    assert len(manifest["instances"]) == 3
    for row in manifest["instances"]:
        (path,) = built.rglob(f"{Path(row['header']).stem}.o")
        sizes = [kernel.lds_bytes for kernel in ck_kernels(path.read_bytes()).values()]
        assert sizes == [row["lds_bytes"]] * row["kernels"], row["id"]


def test_memory_caps_the_compiles(built):
    need(find_program("ninja"), "Ninja")
    work = built / ".tilewright-build"
    assert "pool tilewright\n  depth = 1\n" in (work / "CMakeFiles/rules.ninja").read_text()
    assert (work / "build.ninja").read_text().count("pool = tilewright") == 3


def test_shards_ask_for_the_code_object_version_that_every_rocm_6_loads(built):
    toolchain = built / ".tilewright-build/CMakeFiles/three.tilewright/toolchain.cmake"
    assert "-mcode-object-version=5" in toolchain.read_text()


def test_a_client_of_ck_links_the_installed_package(built, tmp_path):
    cmake = find_program("cmake")
    run(cmake, "--install", built / ".tilewright-build", "--prefix", tmp_path / "prefix")
    run(
        *(cmake, "-S", Path(__file__).parent / "client", "-B", tmp_path / "client"),
        f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}",
        f"-DROCM_FLAGS={';'.join(rocm_flags(need_ck()))}",
        f"-DCMAKE_CXX_COMPILER={need(find_program('clang++-19'), 'clang 19')}",
    )
    run(cmake, "--build", tmp_path / "client")
    v3, multiple_d, conv, not_built = run(tmp_path / "client" / "client").splitlines()
    assert v3.startswith("v3|DeviceGemmXdlUniversal<Default, RCR>") and "BlkTile: 32x32x32" in v3
    assert multiple_d.startswith("multiple_d|DeviceGemmMultipleD_Xdl_CShuffle<64, 32, 32, 32, 8")
    assert conv.startswith("conv|DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle<64, 32, 32, 32, ")
    assert not_built == "not built"


@pytest.mark.parametrize("entry", ENTRIES[1:], ids=lambda entry: entry["family"])
def test_an_instance_header_compiles_under_hiprtc(rocm, tmp_path, entry):
    spec = write_spec(tmp_path, [entry], ["gfx942"])
    (row,) = json.loads(cli("rtc", spec, "-o", tmp_path, "--format=json", env=rocm).stdout)
    kernel = amd_resources(Path(row["file"]).read_bytes())[row["id"]]
    assert kernel.lds_bytes == 2 * 2 * (32 * 32 + 3 * 8)  # both tiles, padded
