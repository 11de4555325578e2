"""The commands that need no compiler, as a new user types them."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, cli
from workspace import PLAIN, failure, ids, rows, run, spec, write

EXAMPLE = """\
version: 1
name: my_kernels              # names the library, the CMake target and the package
targets: [gfx942, sm_90a]     # --target replaces this
families: [family.yaml]       # optional, relative to this file
instances:
  - op: gemm                  # every family of the op, or `family: NAME` for one
    dtype: [f16, bf16]        # one value or a list
    layout: [rcr, rrr]        # A, B, C: r row-major, c column-major
    preset: default
  - op: gemm
    dtype: f16
    layout: rcr
    preset: all
    tile_m: [128, 256]        # naming an axis replaces the preset's values for it
    tile_n: {min: 64, max: 256, step: 64}
    where: ["tile_m * tile_n <= 32768"]
  - op: reduce
    dtype: f16
    reduction: [sum, max]
"""
ID = "plain_gemm_f16_rcr_t64"


@pytest.fixture
def plain():
    return spec("{family: plain_gemm, layout: rcr}", family=PLAIN, targets="gfx942, sm_90a")


def test_the_example_spec_lists_explains_and_generates(plain):
    write("project/family.yaml", Path("family.yaml").read_text())
    write("project/plain_gemm.hpp.j2", Path("plain_gemm.hpp.j2").read_text())
    path = write("project/my_kernels.yaml", EXAMPLE)
    listed = rows("list", path)
    assert {tuple(row) for row in listed} == {("id", "op", "family", "target", "params")}
    assert {(row["op"], row["target"]) for row in listed} == {
        (op, target) for op in ("gemm", "reduce") for target in ("gfx942", "sm_90a")
    }
    assert {row["line"] for row in rows("explain", path)} == {6, 10, 17}
    assert rows("generate", path)["instances"] == len(listed)
    assert rows("list", "generated/my_kernels") == listed


@pytest.mark.parametrize("path", sorted(ROOT.glob("instance_specs/*.yaml")), ids=lambda p: p.stem)
def test_a_ready_spec_is_named_after_its_file_and_suits_both_vendors(path):
    assert f"\nname: {path.stem}\n" in path.read_text()
    assert len({row["target"] for row in rows("list", path, "--target", "gfx942;sm_90a")}) == 2


@pytest.mark.parametrize(
    ("command", "column", "value"),
    [
        ("list spec.yaml", "id", ID),
        ("list out", "id", ID),
        (f"show {ID} spec.yaml", "family", "plain_gemm"),
        (f"show {ID} spec.yaml --target sm_80", "id", ID),
        (f"show {ID} out", "op", "gemm"),
        ("explain spec.yaml", "rule", "whole_waves"),
        ("explain spec.yaml threads=32", "rule", "whole_waves"),
        ("generate spec.yaml -o out", "directory", "out"),
        ("targets", "name", "emu-gfx942"),
        ("doctor", "what", "cmake"),
    ],
)
def test_every_format_holds_the_result(plain, command, column, value):
    run("generate", plain, "-o", "out")
    table, as_json, as_csv = (
        run(*command.split(), "--format", form).stdout for form in ("table", "json", "csv")
    )
    parsed = json.loads(as_json)
    from_json = [row[column] for row in (parsed if isinstance(parsed, list) else [parsed])]
    assert value in from_json
    assert [row[column] for row in csv.DictReader(io.StringIO(as_csv))] == from_json
    assert column in table and value in table


@pytest.mark.parametrize("source", ["spec.yaml", "out"])
def test_each_option_of_list_changes_the_result(plain, source):
    run("generate", plain, "-o", "out")
    counts = [
        run("list", source, "--count", *options).stdout
        for options in (
            [],
            ["--target", "sm_90a"],
            ["--target", "sm_90a", "--where", "threads > 64"],
            ["--target", "sm_90a", "--where", "threads > 64", "--where", "dtype == 'f32'"],
        )
    ]
    assert counts == ["8\n", "4\n", "2\n", "1\n"]
    assert "did you mean 'threads'?" in failure("list", source, "--where", "thread > 64")


def test_a_filter_on_one_familys_axis_leaves_the_others_out():
    assert ids(spec("family: toy", "op: reduce"), "--where", "rows == 16") == ["toy_plain_16x16"]


def test_explain_counts_what_each_rule_removed():
    explained = rows("explain", spec("{family: toy, preset: all}"))
    assert [row["rule"] for row in explained] == ["area", "whole_waves", "repeats"]
    assert sum(row["removed"] for row in explained[:2]) == 24 - 12
    assert explained[-1]["left"] == len(ids("spec.yaml")) == 12


def test_explain_gives_every_failed_rule_of_a_point_with_its_values():
    failed = rows("explain", spec("family: toy"), "kind=fancy", "rows=64", "columns=48")
    assert {row["rule"]: row["values"] for row in failed} == {
        "area": {"area": 3072},
        "whole_waves": {"kind": "fancy", "columns": 48, "target.wave_size": 64},
    }


def test_explain_shows_only_the_entry_of_a_table_that_a_rule_read():
    path = spec("{family: gemm_mma, dtype: f16, layout: rcr}")
    (failed,) = rows("explain", path, "instruction=16x16x8")
    assert failed["values"] == {
        "instruction": "16x16x8",
        "dtype": "f16",
        "target.instructions[dtype]": ["32x32x8", "16x16x16"],
    }


@pytest.mark.parametrize(
    ("point", "valid", "words"),
    [
        ("kind=plain rows=16 columns=48", True, "valid: toy_plain_16x48"),
        ("rows=64", True, "2 ways to complete it"),
        ("kind=fancy rows=64", False, "every value of the other axes"),
        ("rows=17", False, "did you mean '16'?"),
    ],
)
def test_explain_judges_whole_and_partial_points(point, valid, words):
    (verdict,) = rows("explain", spec("family: toy"), *point.split())
    assert verdict["valid"] == valid and words in verdict["why"]


def test_show_prints_the_source(plain):
    source = run("show", ID, plain, "--target", "gfx942", "--source").stdout
    assert f"TW_KERNEL(64, 1) {ID}(" in source


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("list gone.yaml", "cannot read gone.yaml"),
        ("list .", "there is no manifest.json"),
        ("list out --target gfx90a", "unknown target of out"),
        ("list spec.yaml --format xml", "'table', 'json', 'csv'"),
        ("explain out", "a folder needs a problem"),
        ("explain spec.yaml thread=64", "did you mean 'threads'?"),
        ("explain spec.yaml threads", "as in tile_m=128"),
        ("explain spec.yaml threads=many", "unknown threads"),
        (f"show {ID}", "also name its spec"),
        (f"show {ID}0 out", f"did you mean '{ID}'?"),
        (f"show {ID} out --target gfx90a", "unknown target of out"),
        (f"show {ID} spec.yaml --source", "needs --target"),
        ("show plain_gemm_f16_rcr_t32 spec.yaml --target gfx942", "whole_waves"),
        ("generate spec.yaml -o spec.yaml", "spec.yaml is not a folder"),
        ("build spec.yaml", "--output"),
        ("check out", "generated but not built"),
        ("check gone", "gone/manifest.json; `tilewright build"),
    ],
)
def test_a_slip_gets_a_message(plain, command, words):
    run("generate", plain, "-o", "out")
    assert words in failure(*command.split())


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_a_foreign_manifest_is_refused(text):
    write("out/manifest.json", text)
    assert "out/manifest.json " in failure("list", "out")


def test_doctor_says_how_to_get_what_is_missing():
    hidden = {"PATH": "", "CXX": "", "ROCM_PATH": ""}
    found = json.loads(cli("doctor", "--format", "json", env=hidden).stdout)
    (compiler,) = (row for row in found if row["what"] == "C++ compiler")
    assert not compiler["found"] and "apt install g++" in compiler["detail"]


def test_a_build_without_its_compiler_fails_early_with_advice(plain):
    result = cli("build", plain, "-o", "out", env={"CXX": "no-such-compiler"}, ok=False)
    assert "install g++" in result.stderr and not Path("out").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, tilewright.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "codegen", text=True)
    assert "click" in loaded.split()
    assert not {"numpy", "networkx", "jinja2", "yaml"} & set(loaded.split())


def test_a_closed_pipe_is_no_error_to_report(tmp_path):
    path = tmp_path / spec("{op: reduce, dtype: f16}")
    command = ["sh", "-c", '"$0" -m tilewright list "$1" | true', sys.executable, path]
    result = subprocess.run(command, cwd=ROOT / "codegen", capture_output=True, text=True)
    assert result.stderr == ""
