"""Family files that declare an op."""

import json
import re
from pathlib import Path

import pytest

from support import ROOT
from tilewright import SpecError
from tilewright.model.family_file import sources_in
from tilewright.workload.defaults import Defaults
from tilewright.workload.files import read_workload
from workspace import contents, edited, failure, ids, line_of, rows, run, spec, write

EXAMPLE = ROOT / "tests/released/data/softmax"
SOFTMAX = (EXAMPLE / "softmax.yaml").read_text()
Y = "  y: {output: [rows, columns]}\n"

# What is replaced, by what, the text on the blamed line, and the message.
FAULTS = [
    ("op: softmax\n", "", "template:", "needs an `op`"),
    ("{output:", "{outptu:", "outptu", "did you mean 'output'?"),
    ("{output: [rows, columns]}", "{dtype: f16}", "  y:", "one of the keys input, update"),
    ("{output: [rows, columns]}", "[rows, columns]", "  y:", "expected `key: value`"),
    ("{output: [rows, columns]}", "{output: [rows, colums]}", "colums", "did you mean 'columns'?"),
    ("{output: [rows, columns]}", "{output: [rows, threads]}", "  y:", "unknown name 'threads'"),
    ("{output: [rows, columns]}", "{output: [rows / 2]}", "  y:", "must be int, not real"),
    ("{output: [rows, columns]}", "{output: [1, 1, 1, 1, 1, 1, 1]}", "  y:", "at most 6 axes"),
    ("{output: [rows, columns]}", "{output: [rows], dtype: half}", "  y:", "unknown dtype"),
    ("{output: [rows, columns]}", "{input: [rows]}", "  x:", "needs an `output`"),
    ("strided: true", "dtype: f32", "  x:", "whose type is the axis `dtype`"),
    ("strided: true", "strided: perhaps", "  x:", "unknown flag"),
    ("strided: true", "values: [1]", "  x:", "[LEAST, GREATEST]"),
    ("  y:", "  double:", "double", "a word of Python, C or C++"),
    ("  y:", "  blocks:", "  blocks: {", "'blocks' is taken"),
    ("  y:", "  rows:", "  x:", "'rows' is taken"),
    ("  scale: {", "  out: {", "  out:", "'out' is taken"),
    ("  y:", "  x_strides:", "  x:", "x_strides belongs to this tensor"),
    ("  y:", '  "y; int z":', "y; int", "is not a name"),
    ("input: [rows, columns]", "input: [Rows, columns]", "Rows", "is not a name"),
    ("  vec: [1,", "  rows: [1]\n  vec: [1,", "  rows: [1]", "'rows' is taken"),
    (Y, Y + "".join(f"  t{n}: {{input: []}}\n" for n in range(14)), "  x:", "at most 15 tensors"),
    ("scalar: f32", "scalar: float", "float", "unknown scalar type"),
    ("default: 1}", "default: .inf}", ".inf", "expected a finite number"),
    ("default: 1}", "default: '0,5'}", "0,5", "such as 0.5"),
    ("[f16, bf16, f32]", "[f16, tf32]", "tf32", "unknown dtype 'tf32'"),
    ("min(rows, 2**20)", "scale", "blocks:", "must be int"),
    ("min(rows, 2**20)", "1\n  splits: 2", "splits", "unknown key 'splits'"),
    ("min(rows, 2**20)", "1\n  workspace_bytes: stage", "stage", "only `blocks` can depend"),
    ("x_stride_1", "y_stride_1", "y_stride", "unknown name 'y_stride_1'"),
    ("reference.py:softmax", "reference.py", "reference:", "FILE.py:FUNCTION"),
    ("reference.py:softmax", "gone.py:softmax", "gone", "there is no file gone.py"),
    ("{rows: 2, columns: 20000}", "{rows: 2}", "{rows: 2}", "'columns' is missing"),
    ("{rows: 2, ", "{rows: -2, ", "-2", "negative"),
    ("cases:", "tolerance: 5\ncases:", "tolerance", "a fraction"),
]


@pytest.fixture(autouse=True)
def example_files(in_empty_folder):
    write("softmax.hpp.j2", (EXAMPLE / "softmax.hpp.j2").read_text())
    write("reference.py", "raise SystemExit('only check and tune may run this')")


def softmax_spec(family=SOFTMAX):
    return spec("{op: softmax, dtype: f16, threads: 64}", family=family)


@pytest.mark.parametrize(("old", "new", "blamed", "words"), FAULTS, ids=[f[3] for f in FAULTS])
def test_a_fault_is_located(old, new, blamed, words):
    family = edited(SOFTMAX, old, new)
    message = failure("generate", softmax_spec(family))
    assert message.startswith(f"family.yaml:{line_of(family, blamed)}: "), message
    assert words in message


def test_a_new_op_needs_arguments_and_a_reference_needs_a_new_op():
    bare = re.sub(r"(arguments|cases):\n(  .*\n)+", "", SOFTMAX)
    assert "`reference` is for a new op" in failure("list", softmax_spec(bare))
    bare = edited(bare, "reference: reference.py:softmax\n", "")
    bare = edited(bare, "op: softmax", "op: softermax")
    assert "A new op has a folder" in failure("list", softmax_spec(bare))


def test_a_reference_needs_a_value_for_each_scalar():
    family = edited(SOFTMAX, ", default: 1", "").partition("cases:")[0]
    assert "needs a value for scale" in failure("list", softmax_spec(family))


def test_it_is_listed_explained_and_shown_without_running_the_reference():
    assert ids(softmax_spec()) == ["softmax_f16_t64_v1", "softmax_f16_t64_v8"]
    assert "one_load" in run("explain", "spec.yaml", "threads=32", "vec=8", "dtype=f32").stdout
    shown = rows("show", "softmax_f32_t256_v4", "spec.yaml")
    assert shown["op"] == "softmax" and "whole vectors" in shown["requires"]["vectors"]
    assert "did you mean 'softmax'?" in failure("list", spec("op: sofmax", family=SOFTMAX))


def test_a_new_reference_reaches_the_manifest_and_the_source_id():
    manifests = []
    for text in ("one = 1", "two = 2"):
        write("reference.py", f"\ufeff{text}\r\n")
        run("generate", softmax_spec(), "-o", "out")
        manifests.append(json.loads(contents("out")["manifest.json"]))
        assert manifests[-1]["own_ops"][0]["reference"]["source"] == f"{text}\n"
    assert manifests[0]["source_id"] != manifests[1]["source_id"]


def test_two_families_share_an_op_only_if_they_agree_on_it():
    write("base.yaml", edited(SOFTMAX, "family: softmax\n", ""))
    write("other.yaml", "version: 1\nfamily: other\nuses: base.yaml\n")
    path = softmax_spec()
    write(path, edited(contents(".")[path].decode(), "family.yaml", "family.yaml, other.yaml"))
    assert {name.partition("_")[0] for name in ids(path)} == {"softmax", "other"}
    run("generate", path, "-o", "out")
    assert contents("out")["src/include/kernels.h"].count(b"typedef struct") == 1
    write("family.yaml", edited(SOFTMAX, "default: 1", "default: 2"))
    assert "other.yaml:2: another file declares the op softmax otherwise" in failure("list", path)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("{{ thread }}", "did you mean 'threads'?"),
        ("{{ columns }}", "the kernel reads args.columns"),
        ("{{ x_alignment }}", "it depends on the problem"),
        ("{% endif %}", "endif"),
        ("{% include 'gone.j2' %}", "there is no file gone.j2"),
    ],
)
def test_a_fault_in_an_included_template_is_located(fault, words):
    write("softmax.hpp.j2", "\n{% include 'parts/inner.j2' %}\n")
    write("parts/inner.j2", f"// one\n// two\n{fault}\n")
    message = failure("generate", softmax_spec())
    assert message.startswith("parts/inner.j2:3: ") and words in message, message


@pytest.mark.parametrize("name", ["lambda", "My Op", "../up", "tilewright"])
def test_new_refuses_a_name_that_would_not_build(name):
    before = contents(".")
    assert failure("new", name).startswith("NAME: ")
    assert contents(".") == before


def custom_rows(text, *families):
    ops = [
        sources_in(Path(write("family.yaml", family)))[0].read({}).op.declared
        for family in families
    ]
    return read_workload(
        Path(write("rows.csv", text)), Defaults([op.name for op in ops], declarations=ops)
    )


@pytest.mark.parametrize(
    "text",
    [
        "rows,columns,scale\n4,4096,0.5\n",
        "\ufeffAttention\r\n\r\nColumns;Rows;Scale;Op\r\n4 096;4,0;0,5;Softmax\r\n;;;\r\n",
        "rows\tcolumns\tscale\n4\t4096\t5E-01",
    ],
)
def test_a_workload_reads_the_same_however_it_was_saved(text):
    (row,) = custom_rows(text, SOFTMAX)
    assert (row.op, dict(row.numbers)) == ("softmax", {"rows": 4, "columns": 4096, "scale": 0.5})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("row,column\n1,2\n", "For softmax: rows, columns"),
        ("rows,columns,scal\n1,2,3\n", "did you mean 'scale'?"),
        ("rows,columns\n1,\n", "rows.csv:2: columns is missing"),
        ("rows;columns;scale\n1;2;1,500\n", "write a number such as 0.5"),
        ("rows,columns,scale\n1,2,nan\n", "write a number such as 0.5"),
    ],
)
def test_a_slip_in_a_workload_is_named(text, words):
    with pytest.raises(SpecError, match=re.escape(words)):
        custom_rows(text, SOFTMAX)


def test_ops_with_the_same_sizes_need_a_column_that_names_one():
    twin = edited(SOFTMAX, "op: softmax", "op: twin")
    with pytest.raises(SpecError, match="this may be softmax or twin; add a column `op`"):
        custom_rows("rows,columns\n1,2\n", SOFTMAX, twin)
    mixed = custom_rows("op,rows,columns,m,n,k\ntwin,1,2,,,\n,,,1,2,3\n", SOFTMAX, twin)
    assert [row.op for row in mixed] == ["twin", "gemm"]
