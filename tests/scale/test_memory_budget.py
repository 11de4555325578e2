"""The memory budget caps the compiles that run at once, whatever -j says."""

import itertools
import os
import subprocess

import pytest

from scale_support import GENERATORS, launcher, plain_spec
from support import cli, need
from tilewright import paths
from tilewright.building import memory
from tilewright.building.toolchain import find_program
from tilewright.errors import SpecError

COUNTING = """
echo 1 >>"$here/running"
case "$*" in *.hpp*) sleep 0.5 ;; esac
"$@" || exit
echo -1 >>"$here/running"
"""


@pytest.mark.parametrize("generator", GENERATORS)
def test_two_gigabytes_let_two_heavy_compiles_run(tmp_path, generator):
    need(find_program("ninja"), "ninja")
    keys = "shard_size: 1\ncompile_mib: 1000\n"
    spec = plain_spec(tmp_path, family_keys=keys, threads=[64, 128, 256])
    environment = launcher(tmp_path, COUNTING) | {"CMAKE_GENERATOR": generator}
    build = ("build", spec, "-o", tmp_path / "out", "-j", "64", "--memory")
    words = cli(*build, "2G", env=environment).stderr
    changes = list(map(int, (tmp_path / "running").read_text().split()))
    assert changes.count(1) >= words.count("Compiling") + 5  # the host code counts too
    assert max(itertools.accumulate(changes)) == 2

    words = cli(*build, "900M", env=environment).stderr
    assert "one at a time" in words
    assert "Compiling" not in words and "Building" not in words


def test_a_projects_own_pools_stay_and_its_libraries_share_one(tmp_path):
    ninja = need(find_program("ninja"), "ninja")
    light, heavy = (
        plain_spec(tmp_path / "a"),
        plain_spec(tmp_path / "b", ["emu-gfx90a"], "compile_mib: 3000"),
    )
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES CXX)
        find_package(Tilewright REQUIRED)
        tilewright_add_library(heavy SPEC "{heavy}")
        tilewright_add_library(light SPEC "{light}")
        set_property(GLOBAL PROPERTY JOB_POOLS links=1)
    """)
    options = [f"-DTilewright_DIR={paths.CMAKE}", f"-DCMAKE_MAKE_PROGRAM={ninja}", "-GNinja"]
    subprocess.run(
        [
            find_program("cmake"),
            tmp_path,
            "-B",
            tmp_path / "build",
            *options,
            "-DTILEWRIGHT_MEMORY=9G",
        ],
        check=True,
    )
    rules = (tmp_path / "build/CMakeFiles/rules.ninja").read_text()
    assert "pool links\n  depth = 1\n" in rules and "pool tilewright\n  depth = 3\n" in rules


@pytest.mark.parametrize(
    ("text", "mib"), [("8G", 8192), ("8 GiB", 8192), ("2gb", 2048), ("1.5G", 1536), ("700M", 700)]
)
def test_a_size(text, mib):
    assert memory.budget_mib(text) == mib


@pytest.mark.parametrize("text", ["8", "0G", "-1G", "1,5G", "lots"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(SpecError, match="such as 8G"):
        memory.budget_mib(text)


@pytest.mark.parametrize(
    ("membership", "limits", "mib"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": 400 << 20}, 300),
        ("0::/seen/from/the/host", {"memory.max": 800 << 20}, 600),
        ("3:cpu:/\n4:memory:/job", {"memory/job/memory.limit_in_bytes": 200 << 20}, 150),
        ("0::/", {}, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4 >> 20),
    ],
)
def test_the_default_leaves_a_quarter_free(tmp_path, monkeypatch, membership, limits, mib):
    for name, text in {"own": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUP", tmp_path / "own")
    assert memory.budget_mib("") == mib
