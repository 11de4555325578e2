"""A built folder with epilogues, from Python, from C and from the commands."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_array_equal
from tilewright.ops.gemm.workload import GemmRow

import tilewright
from epilogue_support import ADD_CLAMP, EPILOGUES
from support import build, cli, need, write_spec
from tilewright import InvalidProblem, Unsupported, paths, rtc
from tilewright.errors import Place
from tilewright.model.epilogue import epilogues_of
from tilewright.tuning.profiler import Candidate, Profiler, Settings
from tilewright.verify.guarded import Mismatch
from tilewright.verify.runner import check_instance

GEMM = {"op": "gemm", "dtype": "f32", "layout": "rcr", "preset": "minimal"}
CONV = {"op": "conv_fwd", "dtype": "f32", "layout": "nhwc", "preset": "minimal"}
ENTRIES = [GEMM | {"epilogue": ["any", *EPILOGUES]}, CONV | {"epilogue": "mix"}]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """It has been moved away from its spec."""
    folder = tmp_path_factory.mktemp("calls")
    built = build(folder / "first", ENTRIES, epilogues=EPILOGUES).directory
    shutil.copytree(built, folder / "moved", ignore=shutil.ignore_patterns(".tilewright-build"))
    shutil.rmtree(folder / "first")
    return tilewright.load(folder / "moved")


def whole(*shape, dtype="f4"):
    return numpy.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


A, B, RESIDUAL = whole(5, 70), whole(7, 70).T, whole(5, 7)
FUSED = {"epilogue": "add_clamp", "residual": RESIDUAL, "limit": 6.0}


def mix(x, **inputs):
    scaled = x * inputs["errno"]
    added = inputs["float"] * inputs["values"] + inputs["launch"] - inputs["int"]
    return numpy.where(scaled > 0, scaled, scaled / 4) + added


def test_a_call_gets_the_epilogue_only_if_it_names_it(library):
    assert_array_equal(library.gemm(A, B, **FUSED), (A @ B + RESIDUAL).clip(0, 6))
    assert_array_equal(library.gemm(A, B, **FUSED | {"limit": 9}), (A @ B + RESIDUAL).clip(0, 9))
    assert_array_equal(library.gemm(A, B), A @ B)
    with pytest.raises(Unsupported, match="signature: it is for f32 rcr gemm with add_clamp"):
        library.gemm(A, B, instance=library.instances(epilogue="add_clamp")[0])
    with pytest.raises(Unsupported, match="It has: f32 nhwc conv_fwd with mix"):
        library.conv_fwd(whole(1, 1, 3, 3), whole(1, 1, 1, 1))


def test_it_follows_the_built_in_epilogue_once_and_may_update_in_place(library):
    bias = whole(7)
    expected = (numpy.maximum(A @ B / 2 + bias, 0) + RESIDUAL).clip(0, 6)
    for splits in (1, 3):
        out = RESIDUAL.copy()
        keywords = {"alpha": 0.5, "bias": bias, "activation": "relu", "splits": splits}
        library.gemm(A, B, out=out, **FUSED | {"residual": out}, **keywords)
        assert_array_equal(out, expected)
    main, finish = library.steps("gemm", A, B, splits=3, **FUSED)
    assert finish.id.startswith("gemm_finish") and finish.id.endswith(main.id[-18:])


def test_inputs_broadcast_over_a_batch_and_over_images(library):
    a = whole(2, 3, 5, 70)
    inputs = {"float": whole(5), "errno": whole(2, 3, 1, 7), "values": whole(7, dtype="i1")}
    inputs |= {"launch": whole(7, 5).T[::-1], "int": numpy.float32(2)}
    expected = mix(a @ B, **inputs | {"float": inputs["float"][:, None]})
    assert_array_equal(library.gemm(a, B, epilogue="mix", **inputs), expected)

    x, w = whole(2, 5, 3).transpose(0, 2, 1), whole(6, 1, 1)
    inputs = {"float": whole(2, 1, 5), "errno": whole(6), "values": whole(2, 6, 1, dtype="i1")}
    inputs |= {"launch": whole(2, 6, 5), "int": 3}
    expected = mix(x.repeat(2, 1) * w[:, 0], **inputs | {"errno": inputs["errno"][:, None]})
    assert_array_equal(library.conv_fwd(x, w, groups=3, epilogue="mix", **inputs), expected)


OVERLAPPING = whole(6, 7)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"epilogue": "add_clam"}, Unsupported, "did you mean 'add_clamp'"),
        ({"epilogue": None}, TypeError, "'residual'; an epilogue's inputs need epilogue="),
        ({"limit": None}, InvalidProblem, "needs limit=, a scalar"),
        ({"limits": 1}, InvalidProblem, "did you mean 'limit'"),
        ({"limit": RESIDUAL}, InvalidProblem, "limit is a scalar"),
        ({"limit": "6"}, InvalidProblem, "limit is a scalar"),
        ({"residual": 1.0}, InvalidProblem, "residual is a matrix"),
        ({"residual": RESIDUAL.T}, InvalidProblem, r"f32 with the shape \(5, 7\)"),
        ({"residual": RESIDUAL[None]}, InvalidProblem, r"not f32 with \(1, 5, 7\)"),
        ({"residual": RESIDUAL.astype("f2")}, InvalidProblem, "not f16"),
        (
            {"residual": OVERLAPPING[1:], "out": OVERLAPPING[:5]},
            InvalidProblem,
            "overlaps residual",
        ),
    ],
)
def test_a_wrong_call_is_told_what_to_pass(library, keywords, error, message):
    with pytest.raises(error, match=message):
        library.gemm(A, B, **FUSED | keywords)


def test_the_header_serves_c(library, tmp_path):
    source, folder = Path(__file__).with_name("fused_gemm.c"), library.directory
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{folder}/src/include"]
    link = [folder / "libkernels.so", f"-Wl,-rpath,{folder}", "-o", tmp_path / "program"]
    compiler = need(shutil.which("cc"), "a C compiler")
    subprocess.run([compiler, *flags, *paths.INCLUDE_OPTIONS, source, *link], check=True)
    *lines, refusal = subprocess.check_output(tmp_path / "program", text=True).splitlines()
    assert lines == ["1: 1 3 2 6", "residual is null", "0: 0 3.5 3 7", "0: 0 4 2.5 7"]
    assert "has no epilogue with the key" in refusal


def with_steps_of(epilogue, result):
    """The same epilogue to the runtime, but with another reference."""
    declared = {"epilogues": {epilogue.name: epilogue.to_json() | {"result": result}}}
    return replace(epilogue, steps=epilogues_of(declared)[epilogue.name].steps)


@pytest.mark.parametrize(
    "result",
    [
        "min(max(x + residual * 1.0001, 0.0), limit)",
        "min(max(x * 1.0001 + residual, 0.0), limit)",
        "min(max(x + residual, 0.0), limit * 1.0001)",
        "min(max(x + residual, 1e-6), limit)",
        "min(max(x, 0.0) + residual, limit)",
    ],
)
def test_check_and_tune_catch_a_kernel_that_is_slightly_off(library, monkeypatch, result):
    (instance,) = library.instances(epilogue="add_clamp")
    other = with_steps_of(library.epilogues["add_clamp"], result)
    monkeypatch.setitem(library.epilogues, "add_clamp", other)
    assert "values are wrong" in check_instance(library, instance).detail

    row = GemmRow("row", Place("test"), "f32", None, 40, 40, 16, 1, "rcr", epilogue=other)
    profiler = Profiler(Settings(library.directory))
    with pytest.raises(Mismatch):
        profiler.verify(row, Candidate(instance.id))
    profiler.close()


def test_jit_tells_two_epilogues_of_one_name_apart(library, tmp_path):
    (built,) = library.instances(epilogue="add_clamp")
    other_tile = built.id.replace("_v1x1x1_", "_v2x2x1_")
    own = tilewright.load(library.directory, jit=True)
    assert_array_equal(own.gemm(A, B, instance=other_tile, **FUSED), library.gemm(A, B, **FUSED))

    changed = {"add_clamp": ADD_CLAMP | {"result": "max(x - residual, limit)"}}
    spec = write_spec(tmp_path, [GEMM | {"epilogue": "add_clamp"}], epilogues=changed)
    (listed,) = json.loads(cli("list", spec, "--format", "json").stdout)
    both = tilewright.load(library.directory, jit=spec)
    got = both.gemm(A, B, instance=listed["id"], **FUSED)
    assert_array_equal(got, numpy.maximum(A @ B - RESIDUAL, 6))
    assert_array_equal(both.gemm(A, B, **FUSED), (A @ B + RESIDUAL).clip(0, 6))
    with pytest.raises(Unsupported, match="another epilogue of that name"):
        rtc.program_of(built.id, "gfx942", spec)


def test_each_epilogue_is_tuned_and_explained_as_a_problem_of_its_own(library, tmp_path):
    workload, tuning = tmp_path / "rows.csv", tmp_path / "tuning.tsv"
    workload.write_text(
        "m,n,k,batch,c,h,w,y,x,groups,epilogue\n"
        "20,24,32,2,,,,,,,\n20,24,32,2,,,,,,,add_clamp\n20,24,32,2,,,,,,,Mix\n"
        ",2,6,,4,5,3,2,2,2,mix\n"
    )
    cli("tune", library.directory, "--workload", workload, "-o", tuning)
    lines = [line.split("\t") for line in tuning.read_text().splitlines() if "(" in line]
    spellings = [f" with {each.spelling}" for each in library.epilogues.values()]
    expected = {f"f32 rcr gemm{text}" for text in ["", *spellings]}
    expected.add(f"f32 nhwc conv_fwd{spellings[1]}")
    assert {line[2].partition(" (")[0] for line in lines} == expected

    problem = ["m=8", "n=8", "k=8", "epilogue=add_clamp", "--format", "json"]
    rows = json.loads(cli("explain", library.directory, *problem).stdout)
    assert [row["id"] for row in rows if row["rank"]] == [
        each.id for each in library.instances(epilogue="add_clamp")
    ]
