"""Which op a workload's row is of, and the columns of ops with `arguments`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from support import ROOT
from tilewright import SpecError, Unsupported
from tilewright.model.op_file import built_in_ops, read_ops
from tilewright.workload.defaults import Defaults
from tilewright.workload.files import read_workload
from workspace import ids, write

OPS = """version: 1
ops:
  row_scale:
    arguments: &rows
      x: {input: [rows, columns]}
      bias: {input: [columns], optional: true}
      causal: {scalar: i64, default: 0}
      y: {output: [rows, columns]}
  row_shift: {arguments: *rows, workload: {rows: 8}}
  product:
    arguments:
      a: {input: [m, k]}
      b: {input: [n, k]}
      c: {output: [m, n]}
  pool:
    arguments:
      x: {input: [length]}
      kind: {scalar: i64}
      y: {output: [length]}
"""


@pytest.fixture
def ops():
    write("folder/op.yaml", OPS)
    return {op.name: op for op in read_ops(Path("folder"))}


@pytest.fixture
def built_in(ops, monkeypatch):
    """As if a release had added them."""
    monkeypatch.setattr("tilewright.workload.formats.built_in_ops", lambda: built_in_ops() | ops)


def read(text, *offered, **defaults):
    return read_workload(Path(write("w.csv", text)), Defaults(offered, **defaults))


def op_of(text, *offered, **defaults):
    (row,) = read(text, *offered, **defaults)
    return row.op


@pytest.mark.parametrize("column", ["op", "Kind"])
@pytest.mark.parametrize("name", ["row_shift", "rowshift", "RowShift"])
def test_a_column_names_the_op_in_any_spelling(built_in, column, name):
    assert op_of(f"rows,columns,{column}\n1,2,{name}\n", "row_scale") == "row_shift"


def test_kind_stays_the_column_of_an_op_that_has_it(built_in):
    (row,) = read("length,kind\n5,2\n", "pool")
    assert dict(row.numbers) == {"length": 5, "kind": 2}
    assert op_of("m,n,k,kind\n1,2,3,gemm\n", "pool") == "gemm"


@pytest.mark.parametrize(
    ("word", "value"), [("0", 0), ("1.0", 1), ("TRUE", 1), ("false", 0), ("Yes", 1), ("no", 0)]
)
def test_a_flag_takes_words(built_in, word, value):
    (row,) = read(f"rows,columns,has_bias,causal\n1,2,{word},{word}\n", "row_scale")
    assert dict(row.numbers) == {"rows": 1, "columns": 2, "causal": value, "has_bias": value}


def test_a_size_with_a_usual_value_may_be_left_out(built_in):
    (row,) = read("columns\n2\n", "row_shift")
    assert dict(row.numbers)["rows"] == 8


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rows,columns\n1,2\n", "w.csv:2: this may be row_scale or row_shift; add a column `op`"),
        ("rows,columns,kind\n1,2,rowscal\n", "did you mean 'row_scale'?"),
        ("op,rows,columns,has_bias\nrow_scale,1,2,2\n", "unknown value of has_bias '2'"),
        ("op,kind,m,n,k\ngemm,gemm,1,2,3\n", "has no kind"),
    ],
)
def test_a_row_that_leaves_its_problem_open_is_refused(built_in, text, words):
    with pytest.raises(SpecError, match=re.escape(words)):
        read(text, "row_scale", "row_shift")


def test_the_ops_on_offer_come_first(built_in):
    assert op_of("m,n,k\n1,2,3\n", "product") == "product"
    assert op_of("rows,columns\n1,2\n", "row_shift", "gemm") == "row_shift"


@pytest.mark.parametrize("offered", [(), ("reduce",), ("gemm",), ("gemm", "product")])
@pytest.mark.parametrize("is_entry", [False, True])
def test_a_new_built_in_op_leaves_a_gemm_row_alone(built_in, offered, is_entry):
    assert op_of("m,n,k\n1,2,3\n", *offered, is_entry=is_entry) == "gemm"


def test_a_new_built_in_op_leaves_a_custom_ops_row_alone(built_in, ops):
    mine = replace(ops["row_scale"].declared, name="mine")
    assert op_of("rows,columns\n1,2\n", "mine", "row_scale", declarations=[mine]) == "mine"


def test_a_custom_op_hides_the_built_in_one_of_its_name(built_in, ops):
    mine = replace(ops["product"].declared, name="row_scale")
    (row,) = read("op,m,n,k\nrowscale,1,2,3\n", "row_scale", declarations=[mine])
    assert row.declared == mine


def test_gemm_keeps_its_rows_in_an_entry_that_also_takes_a_custom_op(ops):
    arguments = ("m,n,k\n1,2,3\n", "gemm", "product")
    declarations = [ops["product"].declared]
    assert op_of(*arguments, declarations=declarations, is_entry=True) == "gemm"
    with pytest.raises(SpecError, match="this may be gemm or product"):
        read(*arguments, declarations=declarations)


def test_a_row_of_an_op_that_the_library_lacks_says_what_to_add(built_in):
    (row,) = read("op,rows,columns\nrow_scale,1,2\n", "gemm")
    with pytest.raises(Unsupported, match="add `- op: row_scale` to its spec"):
        row.problem("ocp", False, runtime=None)


def test_an_entry_without_an_op_takes_the_specs_custom_ops():
    write("w.csv", "rows,columns\n4,4096\n")
    folder = json.dumps(str(ROOT / "examples/softmax"))
    head = f"version: 1\nname: kernels\ntargets: gfx942\nops: [{folder}]\n"
    write("spec.yaml", head + "instances: [{workload: w.csv}]\n")
    assert "softmax_f16_t256_v1" in ids("spec.yaml")
