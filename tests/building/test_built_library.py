"""One small library for both vendors and the emulator, and what must hold of it."""

import csv
import io
import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy
import pytest

from support import ROOT, build, cli, need, write_spec
from tilewright import paths
from tilewright.building import toolchain
from tilewright.building.resources import READERS

TARGETS = ("emu-gfx942", "gfx90a:xnack+", "sm_90a")
OWN_FAMILY = ROOT / "examples/own_family/plain_gemm.yaml"
ENTRIES = [
    {"family": "plain_gemm", "dtype": "f16", "layout": "rcr"},
    {"op": "reduce", "dtype": "f16", "reduction": "sum", "preset": "minimal"},
]

# A register limit far under what the kernel needs.
SPILLING = """
#if defined(__HIP__)
#define LIMITED __attribute__((global, amdgpu_num_vgpr(24)))
#else
#define LIMITED __global__ __launch_bounds__(1024, 2)
#endif
extern "C" LIMITED void spilling(volatile float* data) {
  float held[96];
  _Pragma("unroll") for (int i = 0; i < 96; ++i) held[i] = data[i];
  _Pragma("unroll") for (int i = 0; i < 96; ++i) data[i] = held[95 - i];
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "größe mit Lücke"
    return build(folder, ENTRIES, TARGETS, families=[str(OWN_FAMILY)])


def build_again(library, *options):
    return cli(
        "build", library.directory.parent / "kernels.yaml", "-o", library.directory, *options
    )


def products(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir() if path.is_file()}


def compile_alone(backend, source, image, *options):
    architecture = {"hip": "gfx90a:xnack+", "cuda": "sm_90a"}[backend]
    command = toolchain.compile_command(backend, architecture, "", "c++")
    command += [*paths.INCLUDE_OPTIONS, source, "-o", image, *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def according_to_readelf(source, image):
    readelf = Path(toolchain.find_clang("gfx90a")).resolve().with_name("llvm-readelf")
    need(readelf.exists(), "llvm-readelf")
    compile_alone("hip", source, image)
    notes = subprocess.check_output([readelf, "--notes", image], text=True)
    found = {}
    for kernel in re.split(r"\n  - (?=\.)", notes)[1:]:
        field = dict(re.findall(r"^    \.(\w+): +(\w+)$", kernel, re.MULTILINE))
        found[field["name"]] = {
            "registers": int(field["vgpr_count"]),
            "lds_bytes": int(field["group_segment_fixed_size"]),
            "spills": int(field["vgpr_spill_count"]) + int(field["sgpr_spill_count"]),
        }
    return found


def according_to_ptxas(source, image):
    log = compile_alone("cuda", source, image, "-Xptxas", "-v")
    pattern = r"entry function '(\w+)'.*?(\d+) bytes stack frame.*?Used (\d+) registers"
    return {
        name: {"registers": int(registers), "spills": int(frame) // 4}
        for name, frame, registers in re.findall(pattern, log, re.DOTALL)
    }


REPORTS = {"hip": according_to_readelf, "cuda": according_to_ptxas}


@pytest.mark.parametrize("backend", REPORTS)
def test_the_manifests_resources_are_the_compilers(library, backend, tmp_path):
    (target,) = (t for t in library.manifest["targets"] if t["backend"] == backend)
    reported = {}
    for shard in (library.directory / "src/kernels" / target["slug"]).iterdir():
        reported |= REPORTS[backend](shard, tmp_path / "image")
    listed = cli("list", library.directory, "--target", target["name"], "--format", "json")
    for row in json.loads(listed.stdout):
        assert row["resources"].items() >= reported[row["id"]].items()
        assert row["resources"]["registers"] > 0
        assert (row["resources"]["lds_bytes"] > 0) == (row["op"] == "reduce")


@pytest.mark.parametrize("backend", REPORTS)
def test_spills_are_seen(library, backend, tmp_path):
    (tmp_path / "source.hpp").write_text(SPILLING)
    reported = REPORTS[backend](tmp_path / "source.hpp", tmp_path / "image")["spilling"]
    read = READERS[backend]((tmp_path / "image").read_bytes())["spilling"]
    assert read.spills == reported["spills"] > 0


def test_the_command_the_manifest_and_the_library_agree_on_ids(library, tmp_path):
    program = tmp_path / "list_ids"
    subprocess.run(
        [
            *("c++", Path(__file__).with_name("list_ids.cpp"), "-o", program, f"-I{paths.INCLUDE}"),
            *(f"-I{library.directory}/src/include", library.directory / "libkernels.so"),
            f"-Wl,-rpath,{library.directory}",
        ],
        check=True,
    )
    in_library = subprocess.check_output([program], text=True).splitlines()
    from_spec = cli("list", library.directory.parent / "kernels.yaml", "--format", "json").stdout
    module = runpy.run_path(str(library.directory / "manifest.py"))
    assert len(in_library) == 9
    for rows in (json.loads(from_spec), module["instances"]()):
        assert [f"{row['target']} {row['id']}" for row in rows] == in_library
    assert [f"{each.target} {each.id}" for each in module["load"]().instances()] == in_library


def test_a_custom_family_runs(library):
    a, b = numpy.arange(35, dtype="f2").reshape(5, 7), numpy.arange(21, dtype="f2").reshape(3, 7).T
    exact = a.astype("f8") @ b
    assert (library.gemm(a, b, instance="plain_gemm_f16_rcr_t64") == exact.astype("f2")).all()


def test_check_reports_in_every_format(library):
    table, as_json, as_csv = (
        cli("check", library.directory, "--target", "emu-gfx942", "--format", form).stdout
        for form in ("table", "json", "csv")
    )
    assert "3 passed, 0 failed" in table
    assert json.loads(as_json)["passed"] == 3
    assert [row["status"] for row in csv.DictReader(io.StringIO(as_csv))] == ["passed"] * 3


def test_check_fails_when_nothing_ran(library):
    hidden = {"CUDA_VISIBLE_DEVICES": "-1"}
    result = cli("check", library.directory, "--target", "sm_90a", env=hidden, ok=False)
    assert "3 could not run here" in result.stdout and "nothing ran" in result.stderr


def test_building_or_generating_again_changes_nothing(library):
    before = products(library.directory)
    assert json.loads(build_again(library, "--format", "json").stdout)["instances"] == 9
    result = build_again(library, "--format", "csv", "-j", "1")
    assert next(csv.DictReader(io.StringIO(result.stdout)))["targets"] == ",".join(TARGETS)
    assert not re.search("Compiling|Building|Packing|Linking", result.stderr)
    cli("generate", library.directory.parent / "kernels.yaml", "-o", library.directory)
    assert products(library.directory) == before


def test_a_failed_build_keeps_the_earlier_library(library, tmp_path):
    shutil.copytree(OWN_FAMILY.parent, tmp_path, dirs_exist_ok=True)
    template = tmp_path / "plain_gemm.hpp.j2"
    spec = write_spec(tmp_path, ENTRIES[:1], ["gfx942"], families=["plain_gemm.yaml"])
    cli("build", spec, "-o", tmp_path / "out")
    before = products(tmp_path / "out")

    template.write_text("void {{ id }}() { no_such_function(); }")
    words = cli("build", spec, "-o", tmp_path / "out", ok=False).stderr
    assert "plain_gemm_f16_rcr_t64" in words and "no_such_function" in words
    template.write_text("TW_KERNEL(64, 1) not_{{ id }}() {}")
    words = cli("build", spec, "-o", tmp_path / "out", ok=False).stderr
    assert "the template of plain_gemm defines no kernel plain_gemm_f16_rcr_t64" in words
    assert products(tmp_path / "out") == before
