"""Tilewright inside a user's CMake project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, cli, need, need_compiler, write_spec
from tilewright.building.toolchain import find_program

NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
GEMM = {"family": "plain_gemm", "dtype": "f32", "layout": "rcr", "threads": 64}
SUM = {"op": "reduce", "dtype": "f32", "reduction": "sum", "preset": "minimal"}
FIND = "find_package(Tilewright REQUIRED)"


def cmake(*arguments, ok=True):
    command = [need(find_program("cmake"), "cmake"), *map(str, arguments)]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | NO_GPU | {"PATH": path}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result.stdout + result.stderr


def write_project(folder, get_tilewright, targets=""):
    shutil.copytree(ROOT / "examples/own_family", folder)
    shutil.copy(Path(__file__).with_name("list_ids.cpp"), folder)
    write_spec(folder, [GEMM, SUM], ["native"], families=["plain_gemm.yaml"])
    lines = [
        "cmake_minimum_required(VERSION 3.21)",
        "project(user LANGUAGES CXX)",
        get_tilewright,
        f"tilewright_add_library(kernels SPEC kernels.yaml {targets})",
        "add_executable(app list_ids.cpp)",
        "target_link_libraries(app PRIVATE kernels)",
    ]
    (folder / "CMakeLists.txt").write_text("\n".join(lines) + "\n")
    return folder


def configure(project, *options, ok=True):
    prefix = cli("--cmake-dir").stdout.strip()
    return cmake(project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options, ok=ok)


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture(scope="module")
def editable_copy(tmp_path_factory):
    """A Tilewright whose headers and templates a test may edit."""
    root = tmp_path_factory.mktemp("copy") / "tile wright"
    for name in ("cmake", "codegen", "include", "instance_specs", "ops", "runtime", "templates"):
        shutil.copytree(ROOT / name, root / name)
    return root


@pytest.mark.parametrize(
    ("generator", "tool", "targets"),
    [("Ninja", "ninja", ["gfx942", "sm_80"]), ("Unix Makefiles", "make", ["emu-gfx942", "gfx942"])],
)
def test_an_edit_rebuilds_only_what_it_touches(tmp_path, editable_copy, generator, tool, targets):
    need(find_program(tool), tool)
    for target in targets:
        need_compiler(target)
    project = write_project(tmp_path / "my project", FIND, f'TARGETS "{";".join(targets)}"')
    append(project / "plain_gemm.hpp.j2", '{% include "part.txt" %}')
    (project / "part.txt").write_text("")
    build = project / "build"
    unoptimised = "-DCMAKE_BUILD_TYPE=None"  # no cache has the runtime of this copy
    cmake(
        project,
        "-B",
        build,
        "-G",
        generator,
        f"-DCMAKE_PREFIX_PATH={editable_copy}/cmake",
        unoptimised,
    )

    def rebuilt():
        """The shards and host sources that a build compiles."""
        log = cmake("--build", build)
        host = re.findall(r"Building CXX object .*/(\w+\.cpp)\.o", log)
        return sorted(
            [*re.findall(r"Compiling (\S+)", log), *host, *re.findall("Linking", log)[:1]]
        )

    def shards(*names):
        return [f"{target.replace('-', '_')}/{name}" for target in targets for name in names]

    assert set(shards("plain_gemm", "reduce", "reduce_finish")) < set(rebuilt())
    assert len(subprocess.check_output([build / "app"]).splitlines()) == 4
    assert rebuilt() == []
    cmake(build)
    append(project / "kernels.yaml", "# only a comment\n")
    assert rebuilt() == []

    relink = ["identity.cpp", "Linking"]
    write_spec(project, [GEMM | {"threads": [64, 128]}, SUM], families=["plain_gemm.yaml"])
    assert rebuilt() == sorted([*shards("plain_gemm"), "table.cpp", *relink])
    assert len(subprocess.check_output([build / "app"]).splitlines()) == 6
    append(project / "part.txt", "// edited\n")
    assert rebuilt() == sorted([*shards("plain_gemm"), *relink])
    append(editable_copy / "ops/reduce/families/reduce_finish.hpp.j2", "// edited\n")
    assert rebuilt() == sorted([*shards("reduce_finish"), *relink])

    # With ccache these compiles are hits, which must still say what they read.
    for code_object in build.rglob("reduce*.co"):
        code_object.unlink()
        code_object.with_suffix(".co.d").unlink(missing_ok=True)
    rebuilt()
    append(editable_copy / "ops/reduce/kernels/reduce.hpp", "// edited\n")
    assert rebuilt() == sorted([*shards("reduce", "reduce_finish"), *relink])
    assert rebuilt() == []


def test_install_refuses_an_emulator_that_native_chose(tmp_path):
    project = write_project(tmp_path / "project", FIND)
    assert "native is emu-gfx942: no GPU was found" in configure(project)
    install = ("--install", project / "build", "--prefix", tmp_path / "prefix")
    cmake("--build", project / "build")
    assert "kernels was built for native" in cmake(*install, ok=False)
    assert not (tmp_path / "prefix").exists()

    write_spec(project, [GEMM, SUM], ["emu-gfx942"], families=["plain_gemm.yaml"])
    cmake("--build", project / "build")
    cmake(*install)
    installed = {path.name for path in (tmp_path / "prefix").rglob("*")}
    assert {"libkernels.so", "kernels.emu_gfx942.pack", "kernelsConfig.cmake"} <= installed


def test_a_fault_in_the_spec_stops_the_configure_with_its_line(tmp_path):
    project = write_project(tmp_path / "project", FIND)
    (project / "kernels.yaml").write_text("version: 1\nnmae: kernels\n")
    assert "kernels.yaml:2: unknown key 'nmae'; did you mean 'name'?" in configure(
        project, ok=False
    )


def test_the_top_level_project_defines_each_ready_spec(tmp_path):
    need_compiler("gfx1100")
    cmake(ROOT, "-B", tmp_path, "-DTILEWRIGHT_TARGETS=gfx1100")
    targets = cmake("--build", tmp_path, "--target", "help").replace(":", " ").split()
    for spec in ROOT.glob("instance_specs/*.yaml"):
        assert spec.stem in targets
        assert [path.name for path in (tmp_path / spec.stem).glob("src/kernels/*")] == ["gfx1100"]


def test_a_generated_folder_is_a_cmake_project(tmp_path):
    cli("generate", write_spec(tmp_path, [SUM]), "-o", tmp_path / "out")
    configure(tmp_path / "out")
    cmake("--build", tmp_path / "out/build")
    assert "1 passed, 0 failed" in cli("check", tmp_path / "out/build/kernels").stdout


def test_an_edited_workload_changes_the_library(tmp_path):
    project = write_project(tmp_path / "project", FIND, "TARGETS emu-gfx942")
    write_spec(project, [{"op": "gemm", "dtype": "f16", "workload": "shapes.csv", "budget": 1}])
    for layout in ("rcr", "ccr"):
        (project / "shapes.csv").write_text(f"m,n,k,layout\n64,64,64,{layout}\n")
        if layout == "rcr":
            configure(project)
        cmake("--build", project / "build")
        (listed,) = subprocess.check_output([project / "build/app"], text=True).splitlines()
        assert f"gemm_mma_f16_{layout}_" in listed
