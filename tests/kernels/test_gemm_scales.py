"""GEMM with the scales of torch._scaled_mm, with scales for each matrix, and of f8 by bf8."""

import json

import ml_dtypes
import numpy
import pytest
from numpy.testing import assert_allclose

import tilewright
from kernel_support import assert_passes_check, hopper_entries, target_named, tiled
from support import build, cli, gpu_target
from tilewright import InvalidProblem, Unsupported

RANDOM = numpy.random.default_rng(8)
F8, BF8 = ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz
BATCH, M, N, K = (2, 3), 20, 24, 32
# A column-major result swaps the kernel's operands.
MIXED = [("f8", "bf8", "rcr"), ("f8", "bf8", "rcc")]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    names = ["emu-gfx942", "emu-gfx1201"]
    entries = [tiled(target_named(names[0]), a, layout, b_dtype=b) for a, b, layout in MIXED]
    entries = [entry | {"out_dtype": "f32"} for entry in entries]
    return build(tmp_path_factory.mktemp("scales"), entries, names)


@pytest.fixture(scope="module")
def gemm(library):
    return tilewright.load(library.directory, target="emu-gfx942").gemm


def operands(b_type=BF8):
    a, b = RANDOM.normal(size=(*BATCH, M, K)), RANDOM.normal(size=(*BATCH, N, K))
    return a.astype(F8), b.astype(b_type).swapaxes(-1, -2)


def test_mixed_instances_pass_check(library):
    assert_passes_check(library)


def test_mixed_instances_pass_check_on_a_gpu(tmp_path):
    target = target_named(gpu_target())
    if target.fp8 == "none":
        pytest.skip("needs a GPU with 8-bit floats")
    entries = [tiled(target, a, layout, b_dtype=b) for a, b, layout in MIXED]
    for a, b, layout in MIXED:
        more = {"b_dtype": b, "tile_m": 128, "tile_n": 128}
        entries += [entry | more for entry in hopper_entries(target, a, layout)]
    assert_passes_check(build(tmp_path, entries, [target.name]))


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ((), ()),
        ((1,), (1, 1)),
        ((M,), (N,)),
        ((M, 1), (1, N)),
        ((*BATCH, M, 1), (*BATCH, 1, N)),
        ((*BATCH, M), (*BATCH, N)),
        ((*BATCH, 1, 1), (N,)),
        ((1, M, 1), (*BATCH, 1, 1)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_every_form_of_scales_broadcasts(gemm, rows, columns, order):
    a, b = operands()
    row_scale, column_scale = (numpy.array(RANDOM.uniform(1, 2, s), "f4") for s in (rows, columns))
    out = numpy.empty((*BATCH, M, N) if order == "C" else (*BATCH, N, M), "f4")
    out = out if order == "C" else out.swapaxes(-1, -2)
    gemm(a, b, out=out, row_scale=row_scale, column_scale=column_scale)
    row_scale = row_scale[..., None] if rows[-1:] == (M,) else row_scale
    column_scale = column_scale[..., None, :] if columns == (*BATCH, N) else column_scale
    wanted = row_scale * column_scale * (a.astype("f8") @ b.astype("f8"))
    assert_allclose(out, wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("scale", "words"),
    [
        (
            numpy.ones((1, M), "f4"),
            r"shape \(20,\) or \(20, 1\), or for each matrix \(2, 3, 20, 1\)",
        ),
        (numpy.ones(M, "f2"), "row_scale must be f32"),
        (numpy.ones(2 * M, "f4")[::2], "must be contiguous"),
        (numpy.ones((3, M, 1), "f4"), "all the batch axes or none"),
    ],
)
def test_a_wrong_scale_is_told_what_is_expected(gemm, scale, words):
    with pytest.raises(InvalidProblem, match=words):
        gemm(*operands(), row_scale=scale, out_dtype="f32")


def test_an_instance_takes_only_its_own_type_of_b(gemm):
    with pytest.raises(Unsupported, match="b_dtype: it is for another type of b"):
        gemm(*operands(F8), out_dtype="f32")
    with pytest.raises(InvalidProblem, match="f8 and bf8 of one encoding"):
        gemm(*operands(ml_dtypes.float8_e5m2), out_dtype="f32")


def test_a_mixed_row_is_tuned_apart_from_a_plain_one(library, tmp_path):
    (tmp_path / "rows.csv").write_text("m,n,k,dtype,b_dtype,out_dtype\n16,16,64,f8,bf8,f32\n")
    options = ["--workload", tmp_path / "rows.csv", "--target", "emu-gfx942", "--format", "json"]
    (row,) = json.loads(cli("tune", library.directory, *options, "-o", tmp_path / "t.tsv").stdout)
    assert row["failed"] == 0 and "batch=1 mixed" in (tmp_path / "t.tsv").read_text()
