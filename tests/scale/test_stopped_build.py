"""A build that is killed, runs out of disk, meets another build, or fails to compile."""

import os
import re
import signal

import pytest

from scale_support import GENERATORS, launcher, plain_spec, results, started, wait_for
from support import cli, need, need_compiler
from tilewright.building.toolchain import find_program

# While the file `trap` holds a part of the command, the compile writes half its outputs and hangs.
# If the file `full` exists, it fails in place of hanging.
TRAPPED = """
"$@" || exit
[ -e "$here/trap" ] || exit 0
case "$*" in *"$(cat "$here/trap")"*) ;; *) exit 0 ;; esac
for word; do
  case $last in -o | -MF) cp "$word" "$here/whole$last"; truncate -s 60 "$word" ;; esac
  [ "$last" != -o ] || output=$word
  last=$word
done
if [ -e "$here/full" ]; then echo "No space left on device"; exit 1; fi
echo $$ >"$here/caught"
while [ -e "$here/trap" ]; do sleep 0.05; done
cp "$here/whole-o" "$output"
"""


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two specs, each with what an undisturbed build of it gives."""
    need(find_program("ninja"), "ninja")
    out, found = tmp_path_factory.mktemp("undisturbed"), []
    for threads in (64, 128):
        spec = plain_spec(tmp_path_factory.mktemp("spec"), threads=threads)
        cli("build", spec, "-o", out)
        found.append((spec, results(out) | {"notes.txt": b"mine"}))
    return found


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    yield tmp_path / "out"
    (tmp_path / "trap").unlink(missing_ok=True)


def products(files):
    return {name: data for name, data in files.items() if not name.startswith(("src/", "."))}


@pytest.mark.parametrize("generator", GENERATORS)
def test_half_written_files_are_never_trusted(versions, tmp_path, out, generator):
    environment = launcher(tmp_path, TRAPPED) | {"CMAKE_GENERATOR": generator}
    cli("build", versions[1][0], "-o", out, env=environment)
    for (spec, expected), victim in zip(versions, ["plain_gemm.hpp", "table.cpp"], strict=True):
        before = products(results(out))
        (tmp_path / "trap").write_text(victim)
        with started("build", spec, "-o", out, env=environment) as build:
            compiler = int(wait_for(tmp_path / "caught", build))
            group = os.getpgid(compiler)  # Ninja gives each command its own
            for each in dict.fromkeys([build.pid, group]):
                os.killpg(each, signal.SIGKILL)
        for name in ("trap", "caught"):
            (tmp_path / name).unlink()
        assert products(results(out)) == before
        cli("build", spec, "-o", out, env=environment)
        assert results(out) == expected


def test_kills_from_configure_to_link(versions, out):
    spec, expected = versions[0]
    for step in ("note:", "-- ", "Compiling|Building", "Packing", "Linking"):
        with started("build", spec, "-o", out) as build:
            next((line for line in build.stderr if re.search(step, line)), None)
    cli("build", spec, "-o", out)
    assert results(out) == expected


def test_a_full_disk_keeps_the_earlier_library(versions, tmp_path, out):
    (old_spec, old), (spec, expected) = versions
    environment = launcher(tmp_path, TRAPPED)
    cli("build", old_spec, "-o", out, env=environment)
    (tmp_path / "trap").write_text("identity.cpp")
    (tmp_path / "full").touch()
    assert "No space left" in cli("build", spec, "-o", out, env=environment, ok=False).stderr
    assert products(results(out)) == products(old)

    (tmp_path / "trap").unlink()
    for name in ("CMakeCache.txt", "build.ninja", ".ninja_deps", "kernels/libkernels.so"):
        path = out / ".tilewright-build" / name
        os.truncate(path, path.stat().st_size // 2)
    cli("build", spec, "-o", out, env=environment)
    assert results(out) == expected


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_working_file_that_is_cut_short_is_made_again(versions, out, generator):
    spec, expected = versions[0]
    environment, work = {"CMAKE_GENERATOR": generator}, out / ".tilewright-build"
    cli("build", spec, "-o", out, env=environment)
    for after_a_stop, patterns in [
        (False, ["kernels/*.so"]),
        (False, ["kernels/*.pack", "**/table.cpp.o", "build.ninja", "Makefile"]),
        (True, ["**/*.co", "**/interface.cpp.o", "kernels/manifest.*"]),
    ]:
        if after_a_stop:
            (work / ".unfinished").touch()
        for path in [path for pattern in patterns for path in work.glob(pattern)]:
            os.truncate(path, path.stat().st_size // 2)
        cli("build", spec, "-o", out, env=environment)
        assert results(out) == expected, patterns


def test_a_code_object_that_a_launcher_cut_short_is_not_packed(tmp_path):
    need_compiler("sm_80")
    cutting = launcher(
        tmp_path, '"$@" || exit; for o; do :; done; case $o in *.co.o) truncate -s -8 "$o"; esac'
    )
    spec = plain_spec(tmp_path, ["sm_80"])
    assert (
        "is cut short" in cli("build", spec, "-o", tmp_path / "out", env=cutting, ok=False).stderr
    )


@pytest.mark.parametrize("first_is_killed", [False, True])
def test_a_second_build_waits_for_the_first_and_its_compilers(
    versions, tmp_path, out, first_is_killed
):
    (first_spec, _), (spec, expected) = versions
    environment = launcher(tmp_path, TRAPPED)
    (tmp_path / "trap").write_text("plain_gemm.hpp")
    with started("build", first_spec, "-o", out, env=environment) as first:
        wait_for(tmp_path / "caught", first)
        if first_is_killed:
            first.kill()  # its Ninja goes on
            first.wait()
        with started("build", spec, "-o", out, env=environment) as second:
            assert any("waiting for another run" in line for line in second.stderr)
            (tmp_path / "trap").unlink()
            words = second.communicate()[1]
            assert second.returncode == 0, words
        assert first.wait() == (-signal.SIGKILL if first_is_killed else 0)
    assert results(out) == expected


def test_a_terminated_build_stops_its_compilers(versions, tmp_path, out):
    (tmp_path / "trap").write_text("plain_gemm.hpp")
    with started("build", versions[0][0], "-o", out, env=launcher(tmp_path, TRAPPED)) as build:
        wait_for(tmp_path / "caught", build)
        build.terminate()
        assert build.wait(timeout=60) != 0
    # With the trap still set, a compiler that lived on would hold the folder for ever.
    with started("generate", versions[0][0], "-o", out) as generate:
        assert generate.wait(timeout=60) == 0


@pytest.mark.parametrize("target", ["emu-gfx942", "gfx942", "sm_80"])
def test_a_failed_compile_names_the_instance_and_shows_the_compilers_words(tmp_path, target):
    need_compiler(target)
    spec = plain_spec(tmp_path, [target], threads=[64, 128, 256])
    template = tmp_path / "plain_gemm.hpp.j2"
    fault = 'static_assert({{ threads }} != 128, "an unlucky size");\n'
    template.write_text(fault + template.read_text())
    words = cli("build", spec, "-o", tmp_path / "out", "--shard", "1/1", ok=False).stderr
    assert "an unlucky size" in words
    assert re.findall(r"^  (plain_gemm\w+)$", words, re.M) == ["plain_gemm_f32_rcr_t128"]


def test_a_compiler_that_dies_without_a_word_names_its_whole_shard(tmp_path):
    dying = launcher(tmp_path, 'case "$*" in *.hpp*) kill -9 $$ ;; esac; "$@"')
    build = ("build", plain_spec(tmp_path), "-o", tmp_path / "out", "--shard", "1/1")
    words = cli(*build, env=dying, ok=False).stderr
    assert len(re.findall(r"^  plain_gemm\w+$", words, re.M)) == 2 and "memory" in words
