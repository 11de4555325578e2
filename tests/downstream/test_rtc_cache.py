"""The disk cache, which C++ and Python share."""

import hashlib
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from subprocess import PIPE, Popen

import pytest

from downstream_support import HERE, compile_client, need_run_time_compiler, run
from support import ROOT
from tilewright import TilewrightError, rtc
from tilewright.rtc import bridge

KEY, OTHER, THIRD = (digit * 64 for digit in "abc")
TINY = rtc.Program("int tiny;", {}, ("-c",), "host", "emulator")
COMPILE_TINY = """
from tilewright import rtc
print(rtc.compile_program(rtc.Program("int tiny;", {}, ("-c",), "host", "emulator"))[:4])
"""
KERNEL = (HERE / "store_value.hpp").read_text()


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    return [compile_client("cache_client", tmp_path_factory.mktemp("client"))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    rtc.compile_program(TINY)  # so that this process has its bridge, and keeps none in here
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "deep/cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "codegen"), prepend=os.pathsep)
    return tmp_path / "deep/cache"


def get(cpp, key, code, **options):
    return run(*cpp, "get", key, code, **options).split()


def test_the_hash_is_sha256_at_every_padding(cpp):
    texts = ["é" * (length // 2) + "x" * (length % 2) for length in range(200)]
    wanted = [hashlib.sha256(text.encode()).hexdigest() for text in texts]
    assert run(*cpp, "sha256", *texts).split() == wanted


def test_a_change_to_anything_that_shapes_the_code_misses(cpp, folder, monkeypatch):
    need_run_time_compiler("gfx942")
    headers = rtc.program_of("gemm_repack_e2", "gfx942").headers | {"value.hpp": "#define VALUE 1"}
    program = rtc.Program(KERNEL, headers, ("-std=c++17",), "gfx942", "hip")
    first = rtc.compile_program(program)
    changed = [
        replace(program, source=KERNEL.replace("= VALUE", "= -VALUE")),
        replace(program, headers=headers | {"value.hpp": "#define VALUE 2"}),
        replace(program, options=("-std=c++17", "-Dstore_value=renamed")),
        replace(program, architecture="gfx90a"),
    ]
    assert len({first, *map(rtc.compile_program, changed)}) == 5

    assert rtc.compile_program(program) == first and len(list(folder.glob("*.code"))) == 5
    monkeypatch.setenv("HIPRTC_COMPILE_OPTIONS_APPEND", "-O0")
    assert rtc.compile_program(program) != first
    assert run(*cpp, "key", "6.3") != run(*cpp, "key", "6.4")


def test_flags_in_cxx_make_another_compiler(cpp, monkeypatch):
    versions = set()
    for command in ("c++", "c++ -fsanitize=address"):
        monkeypatch.setenv("CXX", command)
        versions.add(run(*cpp, "host"))
    assert len(versions) == 2


def test_a_killed_holder_leaves_no_dead_lock(cpp, folder):
    with ExitStack() as stack:

        def start(program, *words):
            process = Popen([*program, "get", KEY, *words], stdin=PIPE, stdout=PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        holder = start(cpp, "never", "hold")
        assert holder.stdout.readline() == "making\n"
        (folder / "aa.partial").write_text("what a writer had got to when it died")
        waiting = [start(cpp, f"code{i}") for i in range(7)]
        holder.kill()
        outputs = [process.communicate(timeout=120)[0].split() for process in waiting]
    assert sum("making" in output for output in outputs) == 1
    assert len({output[-1] for output in outputs}) == 1
    assert outputs[0][-1].startswith("code")
    assert sorted(path.name for path in folder.iterdir()) == ["aa.lock", f"{KEY}.code"]


@pytest.mark.parametrize(
    "damage", [lambda entry: b"", lambda entry: entry[:-1], lambda entry: entry[:-1] + b"?"]
)
def test_a_corrupt_entry_is_made_again(cpp, folder, damage):
    get(cpp, KEY, "first")
    entry = folder / f"{KEY}.code"
    entry.write_bytes(damage(entry.read_bytes()))
    assert get(cpp, KEY, "second") == ["making", "second"]
    assert get(cpp, KEY, "third") == ["second"]


def test_the_least_recently_used_entries_go_first(cpp, folder):
    for age, key in enumerate([KEY, OTHER]):
        get(cpp, key, "x" * 100)
        os.utime(folder / f"{key}.code", (age, age))
    (folder / "notes.code").write_text("a user's file" * 100)
    assert get(cpp, KEY, "unused") == ["x" * 100]
    get(cpp, THIRD, "y" * 100, env={"TILEWRIGHT_CACHE_BYTES": "400"})
    assert {path.stem for path in folder.glob("*.code")} == {KEY, THIRD, "notes"}


def test_a_cache_that_is_off_or_cannot_be_written_still_gives_code(cpp, folder):
    assert get(cpp, KEY, "code", env={"TILEWRIGHT_CACHE_BYTES": "0"}) == ["making", "code"]
    assert not folder.exists()
    folder.parent.write_text("a file where a folder should be")
    assert get(cpp, KEY, "code") == ["making", "code"]


def test_a_cache_given_in_python_overrides_the_environment(folder, tmp_path, monkeypatch):
    code = rtc.compile_program(TINY, rtc.Cache(max_bytes=0))
    monkeypatch.setenv("TILEWRIGHT_CACHE_BYTES", "lots")
    assert rtc.compile_program(TINY, rtc.Cache(tmp_path / "né", 1 << 20)) == code
    assert not folder.exists() and len(list(tmp_path.glob("né/*.code"))) == 1
    with pytest.raises(TilewrightError, match="TILEWRIGHT_CACHE_BYTES is 'lots'"):
        rtc.compile_program(TINY)


def test_python_builds_its_bridge_once_and_again_if_it_is_damaged(folder):
    without_compiler = {"PATH": ""}
    python = (sys.executable, "-c", COMPILE_TINY)
    folder.mkdir(parents=True)
    entry = folder / f"{bridge._key()}.code"
    entry.write_bytes(bytes(64) + b"\x7fELF, cut short")
    assert "takes a C++ compiler, once" in run(*python, env=without_compiler, ok=False)
    assert "ELF" in run(*python)
    # This one has the bridge, and fails only at its own compile.
    assert "cannot run c++" in run(*python, env=without_compiler, ok=False)
