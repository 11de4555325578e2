import re

import pytest

from tilewright.errors import Place
from tilewright.model.catalog import Catalog
from tilewright.model.op_file import built_in_ops
from workspace import TOY, edited, failure, ids, rows, spec

F16_RCR = "op: gemm, dtype: f16, layout: rcr"
STORED_IDS = {
    "gemm_mma_f16_rcr_128x128x64_w2x2_i32x32x8_prefetch1_v8x8x8_b2": {
        "tile_k": 64,
        "min_blocks": 2,
    },
    "gemm_simt_f32_rrr_64x64x16_w2x2_prefetch1_v1x1x1_b1_write_atomic": {"write": "atomic"},
    "reduce_f16_sum_block_reduced_t256_o1_v8_u4_out_dtype_f32": {"out_dtype": "f32", "vec": 8},
}


@pytest.mark.parametrize("stored", STORED_IDS)
def test_stored_ids_still_resolve(stored):
    shown = rows("show", stored)
    assert shown["params"].items() >= STORED_IDS[stored].items()
    assert "gfx942" in shown["targets"]


@pytest.mark.parametrize("name", Catalog().names())
def test_each_value_of_each_axis_has_its_own_id_that_parses_back(name):
    family = Catalog().find(name, Place("test"))
    base = family.with_defaults({n: a.values[0] for n, a in family.axes.items() if not a.default})
    seen = {}
    for axis in family.axes.values():
        for value in axis.values:
            params = base | {axis.name: value}
            instance_id = family.id_of(params)
            assert re.fullmatch("[a-z0-9_]+", instance_id)
            assert seen.setdefault(instance_id, params) == params
            assert family.parse_id(instance_id) == params


def test_ids_survive_new_options_new_values_and_reordered_axes():
    before = ids(spec("{family: toy, preset: all}"))
    grown = edited(TOY, "  kind: [plain, fancy]\n", "  skew: {values: [0, 1], default: 0}\n")
    grown = edited(grown, "derived:", "  kind: [fancy, odd, plain]\nderived:")
    assert set(ids(spec("{family: toy, preset: all}", family=grown))) > set(before)


def test_an_id_does_not_depend_on_the_target():
    assert ids(spec("family: toy")) == ids("spec.yaml", "--target", "sm_90a")


def test_a_pattern_that_makes_ids_collide_is_refused():
    family = 'version: 1\nfamily: f\nid: "{a}{b}"\naxes: {a: [1, 11], b: [1, 11]}'
    assert "two instances get the id f_111" in failure("list", spec("family: f", family=family))


@pytest.mark.parametrize("target", ["gfx942", "sm_90a"])
def test_the_f16_presets_are_wide_enough_and_nested(target):
    minimal, default, everything = (
        {row["id"]: row["params"] for row in rows("list", spec(entry, targets=target))}
        for entry in (f"{{{F16_RCR}, preset: {p}}}" for p in ("minimal", "default", "all"))
    )
    assert minimal.keys() < default.keys() < everything.keys()
    assert len(default) >= 16 and len(everything) >= 500
    shapes = {(p["tile_m"], p["tile_n"], p.get("pipeline")) for p in default.values()}
    for pipeline in ("single", "prefetch"):
        assert shapes >= {(32, 32, pipeline), (256, 128, pipeline)}


# These folders' ops take 16-bit types on matrix units, and have such tests of their own.
ON_MATRIX_UNITS = ("attention", "grouped", "scaled")


@pytest.mark.parametrize(
    "op", [name for name, op in built_in_ops().items() if op.folder.name not in ON_MATRIX_UNITS]
)
def test_every_target_serves_every_op_in_f16_and_f32(op):
    targets = [row["name"] for row in rows("targets")]
    path = spec(f"{{op: {op}, dtype: [f16, f32], preset: minimal}}", targets=";".join(targets))
    served = {(row["target"], row["params"]["dtype"]) for row in rows("list", path)}
    assert served == {(target, dtype) for target in targets for dtype in ("f16", "f32")}
