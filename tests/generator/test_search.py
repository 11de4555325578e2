import itertools
import json
import tempfile
from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT
from tilewright.errors import Place
from tilewright.model.family import Box
from tilewright.model.program import Program
from tilewright.model.target import Targets
from tilewright.space import search
from workspace import failure, ids, read_family, rows, run, spec

AXES = ["a", "b", "c", "d"]


def terms(names):
    leaves = st.sampled_from([*names, "2", "3", "target.wave_size"])
    shapes = st.sampled_from(
        ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "({} % 5 + {})"]
    )
    return st.recursive(leaves, lambda t: st.builds(str.format, shapes, t, t), max_leaves=3)


def checks(names):
    shapes = st.sampled_from(["{} <= {}", "{} != {}", "{} % 2 == {} % 2"])
    return st.builds(str.format, shapes, terms(names), terms(names))


@given(
    values=st.tuples(*[st.lists(st.integers(0, 9), min_size=1, max_size=4, unique=True)] * 4),
    first=terms(AXES),
    second=terms([*AXES, "first"]),
    rules=st.lists(checks([*AXES, "first", "second"]), max_size=4),
)
def test_the_search_agrees_with_brute_force(values, first, second, rules):
    target = Targets().known["gfx942"]
    expected = []
    for point in itertools.product(*values):
        params = dict(zip(AXES, point, strict=True))
        scope = params | {"target": target}
        scope["first"] = eval(first, scope)
        scope["second"] = eval(second, scope)
        if all(eval(rule, scope) for rule in rules):
            expected.append(params)

    document = {
        "version": 1,
        "family": "drawn",
        "axes": dict(zip(AXES, values, strict=True)),
        "derived": {"second": second, "first": first},
        "rules": {f"r{n}": {"check": rule, "why": "drawn"} for n, rule in enumerate(rules)},
    }
    with tempfile.NamedTemporaryFile("w") as file:
        yaml.safe_dump(document, file, sort_keys=False)
        family = read_family(Path(file.name))
    outcome = search.Search(family, Box({}), Place("test")).run(target)
    assert list(map(search.decoder(family), sorted(outcome.points))) == expected
    assert outcome.candidates - sum(count for _, count in outcome.removed) == len(expected)


def test_the_gemm_like_space_has_its_known_count():
    path = ROOT / "benchmarks/data/gemm_like_spec.yaml"
    assert run("list", path, "--count").stdout == "1056368\n"


def test_naming_an_axis_replaces_the_presets_values():
    assert ids(spec("{family: toy, rows: 16}")) == ["toy_plain_16x16"]
    assert ids(spec("{family: toy, columns: 48}")) == ["toy_plain_16x48", "toy_plain_32x48"]
    assert ids(spec("{family: toy, rows: 16, columns: {min: 40, max: 99}}")) == [
        "toy_plain_16x48",
        "toy_plain_16x64",
    ]


def test_an_option_stays_at_its_default_until_named():
    assert {row["params"]["depth"] for row in rows("list", spec("{family: toy, preset: all}"))} == {
        1
    }
    assert ids(spec("{family: toy, rows: 16, depth: [1, 2]}")) == [
        "toy_plain_16x16",
        "toy_plain_16x16_depth_2",
    ]


def test_overlapping_entries_give_each_instance_once_in_one_order():
    entries = ["family: toy", "{family: toy, preset: all}"]
    assert ids(spec(*entries)) == ids(spec(*reversed(entries))) == ids(spec(entries[1]))


def test_a_space_past_the_limits_is_refused_with_its_size(monkeypatch):
    path = spec("{family: toy, preset: all}")
    with monkeypatch.context() as patch:
        patch.setattr(search, "MAX_POINTS", 5)
        assert "24 candidates here, and more than 5 are valid" in failure("list", path)
    monkeypatch.setattr(search, "MAX_REJECTIONS", 2)
    assert "refuse more than 2 one by one. Name fewer values" in failure("list", path)


def test_a_family_may_have_many_axes():
    axes = "".join(f"  x{n}: [0, 1]\n" for n in range(200))
    rules = "".join(f"  r{n}: {{check: x{n} == x{n + 1}, why: equal}}\n" for n in range(199))
    family = f"version: 1\nfamily: wide\naxes:\n{axes}rules:\n{rules}"
    assert len(ids(spec("family: wide", family=family))) == 2


def test_pinned_entries_share_their_compiled_loops(monkeypatch):
    wanted = rows("list", spec("{family: gemm_mma, dtype: f16}"))
    compiled, compile_program = [], Program.compile
    monkeypatch.setattr(
        Program, "compile", lambda self: compiled.append(self) or compile_program(self)
    )
    entries = (json.dumps({"family": "gemm_mma", **row["params"]}) for row in wanted)
    assert rows("list", spec(*entries)) == wanted
    assert len(wanted) > 100 and len(compiled) < 10


def test_a_condition_that_two_entries_share_fails_at_the_right_one():
    entry = "{{family: toy, rows: {}, where: 64 // (rows - 32) < 0}}"
    assert failure("list", spec(entry.format(16), entry.format(32))).startswith("spec.yaml:7: ")
