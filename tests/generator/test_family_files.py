import json
from pathlib import Path

import pytest

from tilewright.errors import Place
from tilewright.model.catalog import Catalog
from workspace import (
    PLAIN,
    PLAIN_TEMPLATE,
    TOY,
    contents,
    edited,
    failure,
    ids,
    line_of,
    read_family,
    run,
    spec,
    write,
)

# What is replaced, by what, the text on the blamed line, and the message.
TOY_FAULTS = [
    ("derived:", "derivd:", "derivd", "did you mean 'derived'?"),
    ("rows * columns", "rows * colums", "colums", "did you mean 'columns'?"),
    ("area: rows * columns", "area: half * 2\n  half: area // 2", "half * 2", "a cycle: area ->"),
    ("area: rows * columns", "area: 1\n  rows: 2", "rows: 2", "'rows' is taken"),
    ("  kind:", "  target: [a]\n  kind:", "target:", "'target' is taken"),
    ("[plain, fancy]", "[plain, 4]", "kind:", "mixes numbers and words"),
    ("[plain, fancy]", "[plain, a.b]", "kind:", "cannot be part of an id"),
    ("default: 1", "default: 3", "depth", "unknown depth"),
    ("default: 1", "default: =target.chiplets", "depth", "ids depend on a default"),
    ("default: 1", "default: =depth", "depth", "a cycle: depth -> depth"),
    ("x{columns}", "", "id:", "must name each of these once"),
    ("x{columns}", "x{colums}", "id:", "did you mean 'columns'?"),
    ("x{columns}", ":{columns}", "id:", "only a-z"),
    ("target.wave_size", "target.warp_size", "warp", "did you mean 'target.wave_size'?"),
    (", why: fancy needs whole waves", "", "whole_waves", "'why' is missing"),
    ("area <= 2048", "area", "check: area", "must be bool"),
    ("area <= 2048", "area // (rows - 16) > 0", "area //", "rows=16"),
    ("rows: [16, 32],", "rows: [16, 33],", "33", "did you mean '32'?"),
    ("rows: [16, 32],", "rows: =columns,", "=columns", "a cycle"),
    ("family: toy", "family: gemm_mma", "family", "already"),
    ("family: toy", "family: toy\nuses: [gone.yaml]", "uses", "there is no file"),
]
PLAIN_FAULTS = [
    ("op: gemm\n", "", "template:", "needs an `op`"),
    ("plain_gemm.hpp.j2", "gone.j2", "gone", "there is no file"),
    ("device/convert.hpp", "device/covert.hpp", "covert", "'tilewright/device/convert.hpp'?"),
    ("[rcr, rrr]", "[rcr, nt]", "nt]", "unknown layout"),
    ("  blocks: ceil_div(elements, threads)\n", "", "family:", "'blocks' is missing"),
    ("threads: threads", "threads: m", "threads: m", "unknown name 'm'"),
    ("threads: threads", "threads: 100", "threads: 100", "whole waves"),
    ("lds_bytes: 0", "lds_bytes: 2**20", "2**20", "gfx942 allows 65536"),
    ("lds_bytes: 0", "lds_bytes: 0\n  splits: 2", "family:", "add `helpers`"),
    ("threads % target", "m % target", "m % target", "unknown name 'm'"),
    ("requested_splits <= 1", "layout[m] == 'r'", "layout[m]", "only numbers"),
    ("requested_splits <= 1", "m < threads * 2**50 + 1", "2**50", "past 2**53"),
]


@pytest.mark.parametrize(
    ("text", "old", "new", "blamed", "words"),
    [(TOY, *fault) for fault in TOY_FAULTS] + [(PLAIN, *fault) for fault in PLAIN_FAULTS],
    ids=[fault[3] for fault in TOY_FAULTS + PLAIN_FAULTS],
)
def test_a_fault_in_a_family_is_located(text, old, new, blamed, words):
    family = edited(text, old, new)
    command, name = ("list", "toy") if text == TOY else ("generate", "plain_gemm")
    message = failure(command, spec(f"family: {name}", family=family))
    line = line_of(family, f"\n{blamed}" if blamed == "family:" else blamed) + (blamed == "family:")
    assert message.startswith(f"family.yaml:{line}: "), message
    assert words in message


@pytest.mark.parametrize(
    ("fault", "words"),
    [("{{ thread }}", "'thread' is undefined"), ("{% iff %}", "iff"), ("{{ 1 // 0 }}", "zero")],
)
def test_a_fault_in_a_template_is_located(fault, words):
    path = spec("family: plain_gemm", family=PLAIN, template=f"// one\n// two\n{fault}\n")
    message = failure("generate", path)
    assert message.startswith("plain_gemm.hpp.j2:3: ") and words in message


def test_a_family_without_a_template_lists_but_does_not_generate():
    assert ids(spec("family: toy")) == ["toy_plain_16x16", "toy_plain_32x32"]
    assert "toy has no template" in failure("generate", "spec.yaml")


def test_an_eight_bit_float_needs_a_target_that_has_them():
    family = edited(PLAIN, "  dtype: [f16, f32]", "  dtype: [f8]").replace("=dtype", "f16")
    path = spec("family: plain_gemm", family=family, targets="gfx90a")
    assert "gfx90a has no 8-bit floats" in failure("generate", path)


def test_a_used_file_is_merged_and_can_be_overridden():
    write("base.yaml", TOY.replace("family: toy\n", ""))
    family = "version: 1\nfamily: big\nuses: base.yaml\nrules:\n  area: {check: area > 999, why: x}"
    assert ids(spec("family: big", family=family)) == ["big_plain_32x32"]


def test_an_op_entry_takes_in_the_users_family():
    found = ids(spec("{op: gemm, dtype: f16, layout: rcr}", family=PLAIN))
    assert "plain_gemm_f16_rcr_t64" in found and any(i.startswith("gemm_mma") for i in found)


def test_an_included_template_sees_derived_values_and_a_byte_order_mark_is_dropped():
    write("part.hpp", "// {{ twice }} on {{ target.name }}\n")
    family = edited(PLAIN, "derived:\n", "derived:\n  twice: 2 * threads\n")
    template = '\ufeff{% include "part.hpp" %}' + PLAIN_TEMPLATE
    run("generate", spec("family: plain_gemm", family=family, template=template), "-o", "out")
    shard = contents("out")["src/kernels/gfx942/plain_gemm.hpp"].decode()
    assert "// 512 on gfx942" in shard and "\ufeff" not in shard


def test_reasons_stay_text_in_json_and_csv():
    why = '=1+1, "quoted" {{ 7 * 7 }} größe'
    path = spec("family: toy", family=edited(TOY, "fancy needs whole waves", json.dumps(why)))
    assert why in [row["why"] for row in json.loads(run("explain", path, "--format=json").stdout)]
    assert '"\'=1+1, ""quoted"" {{ 7 * 7 }} größe"' in run("explain", path, "--format=csv").stdout


def test_every_built_in_family_starts_early():
    catalog = Catalog()
    families = [catalog.find(name, Place(name)) for name in catalog.names()]
    assert [f.name for f in families if f.template and not f.early_start] == []


def test_a_family_starts_early_only_if_its_own_template_is_said_to_wait():
    def starts_early(text):
        return read_family(Path(write("family.yaml", text))).early_start

    write("plain_gemm.hpp.j2", PLAIN_TEMPLATE)
    write("base.yaml", edited(PLAIN, "family: plain_gemm\n", "early_start: true\n"))
    heir = "version: 1\nfamily: heir\nuses: base.yaml\n"
    assert not starts_early(PLAIN)
    assert starts_early(PLAIN + "early_start: true\n")
    assert starts_early(heir)
    assert not starts_early(heir + "template: plain_gemm.hpp.j2\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_template_is_read_in_the_encodings_that_a_spec_is(encoding):
    run("generate", spec("family: plain_gemm", family=PLAIN), "-o", "plain")
    saved = PLAIN_TEMPLATE.replace("using", "using{# Größe #}").replace("\n", "\r\n")
    run(
        "generate",
        spec("family: plain_gemm", family=PLAIN, template=saved.encode(encoding)),
        "-o",
        "saved",
    )
    assert contents("saved") == contents("plain")
