"""scaled_gemm, pack_weight and quantize on the emulator."""

import dataclasses
import json
import subprocess
from pathlib import Path

import ml_dtypes
import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
from scaled_support import (
    E4M3,
    F8,
    FORMATS,
    SKINNY,
    TYPES,
    activations,
    assert_decoded,
    checkpoint,
    dequantised,
    every_code,
)
from shard_compiler import compile_shard
from support import ROOT, build, cli, need_compiler, write_spec
from tilewright import InvalidProblem, Unsupported, paths
from tilewright.building.native import resolve_targets
from tilewright.emit.kernels import TargetKernels
from tilewright.model.spec import read_spec
from tilewright.space.selection import select
from tilewright.verify.runner import check_instance

RANDOM = numpy.random.default_rng(14)
BF16 = TYPES["bf16"]
# Each way of widening and each shape of fragments is there once.
BUILT = {
    "emu-gfx942": {"bf16": FORMATS, "f16": ["w8a16", "w4a16_g128", "mxfp4"]},
    "emu-gfx950": {"bf16": ["f8_block128"]},
    "emu-gfx1100": {"f16": ["f8_rowwise", "w4a16_g128"]},
    "emu-gfx1201": {"bf16": ["f8_block128", "w8a16"]},
}
INPUTS = {"residual": "matrix", "gate": {"kind": "row", "dtype": "f32"}, "limit": "scalar"}
EPILOGUES = {"gated_residual": {"inputs": INPUTS, "result": "min(x * gate + residual, limit)"}}
KINDS = [(t, d, f) for t, types in BUILT.items() for d, formats in types.items() for f in formats]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    entries = [
        {"op": "scaled_gemm", "preset": "minimal", "dtype": dtype, "format": formats}
        | {"targets": target.removeprefix("emu-")}
        for target, types in BUILT.items()
        for dtype, formats in types.items()
    ]
    entries.append(entries[0] | SKINNY | {"format": "f8_block128"})
    entries.append(entries[0] | {"format": "f8_rowwise", "epilogue": "gated_residual"})
    return build(tmp_path_factory.mktemp("scaled"), entries, BUILT, epilogues=EPILOGUES).directory


@pytest.fixture(scope="module")
def libraries(folder):
    return {target: tilewright.load(folder, target=target) for target in BUILT}


@pytest.fixture(scope="module")
def library(libraries):
    return libraries["emu-gfx942"]


@pytest.mark.parametrize(("target", "dtype", "format"), KINDS)
def test_a_checkpoint_multiplies_as_its_dequantised_values(libraries, target, dtype, format):
    library, (n, k) = libraries[target], (131, 358)
    tensors = checkpoint(RANDOM, format, n, k, dtype)
    x, bias = (RANDOM.normal(size=shape).astype(TYPES[dtype]) for shape in ((2, 18, k), n))
    y = library.scaled_gemm(x, library.pack_weight(format, *tensors), bias, activation="relu")
    rows = x.reshape(-1, k)
    rows = activations(*library.quantize(rows, format)) if format in F8 else rows.astype("f8")
    wanted = numpy.maximum(rows @ dequantised(format, *tensors).T + bias.astype("f8"), 0)
    assert y.dtype == x.dtype and y.shape == (2, 18, n)
    half_a_place = float(ml_dtypes.finfo(y.dtype).eps) / 2
    assert_allclose(y.astype("f8").reshape(-1, n), wanted, rtol=half_a_place, atol=1e-4)


@pytest.mark.parametrize(("target", "dtype", "format"), KINDS)
def test_every_code_is_decoded(libraries, target, dtype, format):
    library, tensors = libraries[target], every_code(format, dtype)
    x = numpy.eye(32, dtype=TYPES[dtype])
    if format in F8:
        x = x.astype(library.quantize(x, format)[0].dtype), numpy.ones((32, 1), "f4")
    y = library.scaled_gemm(x, library.pack_weight(format, *tensors))
    assert_decoded(y, format, tensors, dtype)


@pytest.mark.parametrize(
    "wanted",
    [
        {"dtype": "bf16", "op": ["pack_weight", "quantize"]},
        {"dtype": "bf16", "format": ["w4a16_g128", "mxfp4"], "op": "scaled_gemm"},
        {"waves_k": 4},
        {"epilogue": "gated_residual"},
    ],
)
def test_instances_pass_check(library, wanted):
    reports = [check_instance(library, each) for each in library.instances(**wanted)]
    assert reports and all(each.status == "passed" and each.passed > 9 for each in reports), reports


@pytest.mark.parametrize("format", F8)
def test_quantize_saturates_and_gives_zeros_a_usable_scale(library, format):
    x = numpy.zeros((4, 128), BF16)
    x[1, :4] = [numpy.inf, -numpy.inf, 3, numpy.nan]
    x[2, :2] = ml_dtypes.finfo(BF16).max, -1e38
    x[3, 0] = ml_dtypes.finfo(BF16).smallest_subnormal
    codes, scales = library.quantize(x, format)
    assert codes.dtype == ml_dtypes.float8_e4m3fnuz and not codes[0].astype("f4").any()
    assert_array_equal(codes[1, :4].astype("f4"), [240, -240, 240, numpy.nan])
    assert scales[0] == 1 and numpy.isfinite(scales).all() and numpy.isfinite(1 / scales).all()
    assert_allclose(activations(codes, scales)[2:], x[2:].astype("f8"), rtol=1 / 16)


@pytest.mark.parametrize("format", F8)
def test_codes_and_scales_stand_in_for_x(library, format):
    weight = library.pack_weight(format, *checkpoint(RANDOM, format, 9, 200, "bf16"))
    x = RANDOM.normal(size=(3, 200)).astype(BF16)
    codes, scales = library.quantize(x, format)
    other_form = scales[:, 0] if format == "f8_rowwise" else numpy.asfortranarray(scales)
    y = library.scaled_gemm(x, weight)
    assert_array_equal(library.scaled_gemm((codes, other_form), weight), y)
    with pytest.raises(InvalidProblem, match=r"x_scales has the shape \(2, \d\).*\(3, \d\) here"):
        library.scaled_gemm((codes, scales[:2]), weight)


@pytest.mark.parametrize("splits", [1, 2])
def test_a_specs_epilogue_follows_the_bias_and_may_update_in_place(library, splits):
    tensors = checkpoint(RANDOM, "f8_rowwise", 21, 200, "bf16")
    weight = library.pack_weight("f8_rowwise", *tensors)
    x, residual, bias = (RANDOM.normal(size=s).astype(BF16) for s in ((2, 3, 200), (2, 3, 21), 21))
    gate = RANDOM.normal(size=(2, 3, 1)).astype("f4")
    rows = activations(*library.quantize(x.reshape(6, 200), "f8_rowwise"))
    sums = (rows @ dequantised("f8_rowwise", *tensors).T).reshape(2, 3, 21) + bias.astype("f8")
    wanted = numpy.minimum(sums * gate + residual.astype("f8"), 2)
    inputs = {"epilogue": "gated_residual", "residual": residual, "gate": gate, "limit": 2}
    library.scaled_gemm(x, weight, bias, out=residual, splits=splits, **inputs)
    assert_allclose(residual.astype("f8"), wanted, rtol=2**-8, atol=1e-4)


def test_a_workload_names_formats_and_epilogues_and_is_tuned(folder, tmp_path):
    rows = "m,n,k,format,epilogue\n3,70,300,mxfp4,none\n3,70,300,f8_rowwise,gated_residual\n"
    (tmp_path / "rows.csv").write_text(rows)
    options = ["--workload", tmp_path / "rows.csv", "--dtype", "bf16", "--target", "emu-gfx942"]
    tuned = cli("tune", folder, *options, "-o", tmp_path / "tuning.tsv", "--format", "json")
    plain, fused = json.loads(tuned.stdout)
    assert plain["failed"] == fused["failed"] == 0 and "mxfp4" in plain["instance"]
    assert "gated_residual" in fused["instance"]
    assert "format=mxfp4" in (tmp_path / "tuning.tsv").read_text()


def test_experts_are_packed_one_after_another_and_zeros_default_to_eight(library):
    experts = [checkpoint(RANDOM, "w4a16_g128", 5, 130, "bf16")[:2] for _ in range(3)]
    weights = library.pack_weight("w4a16_g128", *map(numpy.stack, zip(*experts, strict=True)))
    x = numpy.eye(130, dtype=BF16)[-9:]
    wanted = dequantised("w4a16_g128", *experts[2]).T[-9:].astype(BF16)
    assert weights.shape == (3, 5, 130)
    assert_array_equal(library.scaled_gemm(x, weights[2]), wanted)
    with pytest.raises(InvalidProblem, match=r"holds experts; pass one"):
        library.scaled_gemm(x, weights)


def test_a_weight_for_another_target_or_release_is_refused(libraries, library):
    weight = library.pack_weight("w8a16", *checkpoint(RANDOM, "w8a16", 4, 8, "bf16"))
    x = numpy.ones((1, 8), BF16)
    with pytest.raises(InvalidProblem, match="packed for emu-gfx942, and this call runs on emu-gf"):
        libraries["emu-gfx1201"].scaled_gemm(x, weight)
    with pytest.raises(InvalidProblem, match="another release"):
        library.scaled_gemm(x, dataclasses.replace(weight, release="0"))


def test_a_program_in_c_packs_and_multiplies_and_another_layout_is_refused(folder, tmp_path):
    source, program = Path(__file__).with_name("caller.c"), tmp_path / "caller"
    options = [f"-I{paths.INCLUDE}", f"-I{folder}/src/include", "-Wall", "-Wextra", "-Werror"]
    linked = [f"-L{folder}", "-lkernels", f"-Wl,-rpath,{folder}"]
    subprocess.run(["cc", *options, source, *linked, "-o", program], check=True)
    result, _, refusal = subprocess.check_output([program], text=True).partition("\n")
    assert result == "40c0 c120"  # 6 and -10
    assert "packed for another format, target or release" in refusal


@pytest.mark.parametrize(
    ("format", "change", "words"),
    [
        ("f8_block128", lambda d, s: (d, s.T), r"must be f32 with the shape \(2, 3\), not"),
        ("f8_rowwise", lambda d, s: (d, s.astype("f2")), r"f32 with the shape \(130,\), not f16"),
        ("f8_rowwise", lambda d, s: (d.view("u1"), s), "data must be float8_e4m3fn"),
        ("w8a16", lambda d, s: (d, s.astype("f4")), r"f16 or bf16 with the shape \(130,\)"),
        ("w8a16", lambda d, s: (d, s, numpy.ones((130, 3), "u1")), "only w4a16_g128 has zeros"),
        ("w4a16_g128", lambda d, s, z: (d, s, z[:, :2]), r"zeros has .* \(130, 3\) here"),
        ("mxfp4", lambda d, s: (d, s[:, :3]), r"u8 with the shape \(130, 10\)"),
    ],
)
def test_a_wrong_checkpoint_is_told_what_is_expected(library, format, change, words):
    with pytest.raises(InvalidProblem, match=words):
        library.pack_weight(format, *change(*checkpoint(RANDOM, format, 130, 320, "bf16")))


def test_a_hint_names_only_what_a_spec_can_hold(libraries, library):
    weight = library.pack_weight("f8_rowwise", numpy.ones((4, 8), E4M3), numpy.ones(4, "f4"))
    x = numpy.ones((1, 8), BF16)
    for wrong in (
        lambda: library.scaled_gemm(x.astype("f4"), weight),
        lambda: library.scaled_gemm(x, weight, out_dtype="f32"),
        lambda: library.scaled_gemm(x, weight, numpy.ones(4, "f4")),
    ):
        with pytest.raises(InvalidProblem, match=r"must be (f16 or )?bf16|type, f16 or bf16"):
            wrong()
    with pytest.raises(Unsupported, match=r"add `- {op: scaled_gemm, dtype: f16, format: f8_row"):
        library.scaled_gemm(x.astype("f2"), weight)
    with pytest.raises(Unsupported, match=r"add `- {op: scaled_gemm, format: mxfp4}`"):
        libraries["emu-gfx950"].pack_weight("mxfp4", *checkpoint(RANDOM, "mxfp4", 1, 32, "bf16"))
    with pytest.raises(InvalidProblem, match=r"must be \[..., 8\] for this weight"):
        library.scaled_gemm(x[:, :7], weight)


@pytest.mark.parametrize(
    ("target", "format"),
    [("gfx942", "w4a16_g128"), ("gfx950", "f8_block128"), ("sm_90a", "f8_block128")],
)
def test_the_largest_default_tiles_compile_without_spills(tmp_path, target, format):
    need_compiler(target)
    largest = "tile_m == 128 and tile_n == (256 if target.vendor == 'nvidia' else 128)"
    entry = {"op": "scaled_gemm", "dtype": "bf16", "format": format, "where": largest}
    spec = read_spec(write_spec(tmp_path, [entry], [target]))
    (chosen,) = resolve_targets(spec, (), print)
    kernels = TargetKernels(chosen, select(spec, [chosen]).instances(chosen), spec.catalog)
    for shard in kernels.shards:
        cost, resources, _ = compile_shard(shard)
        assert cost.succeeded and not any(each.spills for each in resources.values()), cost.output


def test_the_ready_spec_has_every_format_on_every_target_with_matrix_units():
    targets = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "sm_80", "sm_90a"]
    options = [f"--target={target}" for target in targets]
    listed = cli("list", ROOT / "instance_specs/quantised.yaml", *options, "--format", "json")
    found = {
        (row["target"], row["op"], row["params"]["format"]) for row in json.loads(listed.stdout)
    }
    ops = {"scaled_gemm": FORMATS, "pack_weight": FORMATS, "quantize": F8}
    assert found == {(target, op, format) for target in targets for op in ops for format in ops[op]}
