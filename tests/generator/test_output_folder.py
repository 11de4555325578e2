"""What `generate` writes, and what it leaves alone."""

import json
import re
import runpy
from pathlib import Path

from support import cli
from tilewright.emit.shards import shard_by_hash
from workspace import PLAIN, contents, failure, ids, rows, run, snapshot, spec, write

F16 = "{op: gemm, dtype: f16, layout: rcr}"
SUM = "{op: reduce, dtype: f16, reduction: sum}"


def test_only_the_selected_type_appears():
    run("generate", spec(F16, SUM, targets="gfx942;sm_90a"), "-o", "out")
    # A requirement's reason may mention any type.
    text = re.sub(rb".*Requirement .*", b"", b"".join(contents("out").values()))
    words = set(re.findall(rb"[a-z0-9]+", text))
    assert b"f16" in words and not words & {b"f64", b"bf16", b"tf32", b"f8", b"bf8", b"i8"}


def test_shards_are_bounded_and_a_new_id_touches_only_its_own():
    names = [f"kernel_{n}" for n in range(300)]
    for count in range(1, len(names)):
        before, after = (dict(shard_by_hash(names[:n], 8)) for n in (count, count + 1))
        assert sum(after.get(bits) != members for bits, members in before.items()) <= 1
        assert sorted(n for members in after.values() for n in members) == sorted(
            names[: count + 1]
        )
        assert max(map(len, after.values())) <= 8


def test_one_more_instance_rewrites_one_shard():
    run("generate", spec(F16, SUM), "-o", "out")
    before = snapshot("out/src/kernels")
    more = "{family: gemm_mma, dtype: f16, layout: rcr, preset: minimal, min_blocks: 2}"
    run("generate", spec(F16, SUM, more), "-o", "out")
    after = snapshot("out/src/kernels")
    assert after != before
    assert sum(after.get(name) != before[name] for name in before) <= 1


def test_a_second_run_rewrites_nothing():
    assert rows("generate", spec(F16, SUM), "-o", "out")["written"] > 0
    before = snapshot("out")
    assert rows("generate", "spec.yaml", "-o", "out")["written"] == 0
    assert snapshot("out") == before


def test_a_smaller_spec_removes_our_old_files_and_keeps_the_users():
    run("generate", spec(F16, SUM, targets="gfx942;gfx1100"), "-o", "out")
    own = {"notes.txt": b"mine", "src/kernels/gfx1100/mine.hpp": b"mine too"}
    for name, data in own.items():
        write(f"out/{name}", data)
    run("generate", spec(SUM), "-o", "out")
    run("generate", "spec.yaml", "-o", "fresh")
    assert contents("out") == contents("fresh") | own


def test_the_bytes_depend_on_neither_folder_nor_order_nor_hash_seed():
    cli("generate", spec(F16, SUM), "-o", "one", env={"PYTHONHASHSEED": "1"})
    path = Path(spec(SUM, F16)).resolve()
    cli("generate", path, "-o", "größe 2/deep", env={"PYTHONHASHSEED": "2"})
    assert contents("one") == contents("größe 2/deep")


def test_a_users_file_is_never_replaced():
    write("out/CMakeLists.txt", "mine")
    assert "Tilewright did not write it" in failure("generate", spec(SUM), "-o", "out")
    assert contents("out") == {"CMakeLists.txt": b"mine"}


def test_a_deleted_or_edited_file_comes_back():
    run("generate", spec(SUM), "-o", "out")
    whole = contents("out")
    for name in ("src/table.cpp", "manifest.json", "manifest.py"):
        Path("out", name).unlink()
        run("generate", "spec.yaml", "-o", "out")
        assert contents("out") == whole
        write(f"out/{name}", whole[name][:-9])
        run("generate", "spec.yaml", "-o", "out")
        assert contents("out") == whole


def test_a_record_cannot_reach_outside_its_folder():
    write("precious.txt", "mine")
    write("out/.tilewright-files.json", '{"groups": {"sources": ["../precious.txt"]}}')
    assert "is damaged" in failure("generate", spec(SUM), "-o", "out")
    assert Path("precious.txt").exists()


def test_a_fault_in_a_template_leaves_earlier_output():
    run("generate", spec("family: plain_gemm", family=PLAIN), "-o", "out")
    before = snapshot("out")
    failure("generate", spec("family: plain_gemm", family=PLAIN, template="{{ x }}"), "-o", "out")
    assert snapshot("out") == before


def test_the_manifests_list_what_the_spec_does():
    run("generate", spec(F16, SUM, targets="gfx90a:xnack+;sm_80"), "-o", "out")
    assert json.loads(Path("out/manifest.json").read_text())["version"] == 1
    from_module = runpy.run_path("out/manifest.py")["instances"]()
    assert [row["id"] for row in from_module] == ids("spec.yaml")


def test_each_shard_has_its_own_guard_and_hides_its_host_part():
    run("generate", spec(F16, SUM, targets="gfx90a:xnack+;gfx90a:xnack-"), "-o", "out")
    shards = [data.decode() for data in contents("out/src/kernels").values()]
    assert len({re.search(r"#ifndef (\w+)\n#define \1\n", text)[1] for text in shards}) == len(
        shards
    )
    assert all("!defined(__HIPCC_RTC__) && !defined(__CUDACC_RTC__)" in text for text in shards)
