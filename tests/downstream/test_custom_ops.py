"""Ops that family files declare, from the build to the numbers."""

import importlib.util
import json
import shutil

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
from downstream_support import (
    HERE,
    PLACES,
    STRICT,
    cmake,
    need_run_time_compiler,
    run,
    target_at,
)
from support import ROOT, build, cli, write_spec
from tilewright import InvalidProblem, Unsupported
from tilewright.run.declared_problems import DeclaredOptions
from tilewright.verify.guarded import Arena
from tilewright.verify.runner import check_instance

EXAMPLE = ROOT / "tests/released/data/softmax"
FAMILIES = ["softmax.yaml", "moments.yaml", "gather.yaml"]
RANDOM = numpy.random.default_rng(6)


def softmax_of(x):
    powers = numpy.exp(x.astype(float) - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def normal(*shape, dtype="f4"):
    return RANDOM.normal(size=shape).astype(dtype)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The folder of each place's build, with its family files."""
    made = {}

    def folder_for(place):
        if place not in made:
            target, folder = target_at(place), tmp_path_factory.mktemp(place)
            for source in (EXAMPLE, HERE / "custom_ops"):
                shutil.copytree(source, folder, dirs_exist_ok=True)
            softmax = {"op": "softmax", "dtype": ["f16", "f32"], "threads": [64, 128]}
            entries = [
                {"op": "softmax", "preset": "all"} if place == "gpu" else softmax,
                {"op": "moments"},
                {"op": "gather_add"},
                {"op": "reduce", "dtype": "f32", "reduction": "sum", "preset": "minimal"},
            ]
            build(folder, entries, [target], families=FAMILIES)
            made[place] = folder
        return made[place]

    return folder_for


@pytest.fixture(params=PLACES)
def folder(request, folders):
    return folders(request.param)


@pytest.fixture
def library(folder):
    return tilewright.load(folder / "out")


@pytest.fixture
def arena(library):
    with Arena(library, library.targets[0]) as arena:
        yield arena


@pytest.fixture
def emulated(folders):
    return tilewright.load(folders("emulated") / "out")


def test_check_passes_every_right_instance_and_finds_each_flaw(library):
    flaws = {
        "last_column": "y: 1 of 1 values are wrong",
        "slightly": "y: 1 of 1 values are wrong",
        "strides": "padded: ",
        "index": "gave 1000000001 for 1000000000",
        "overrun": "bytes were overwritten at an array of shape (1,)",
        "input": "bytes were overwritten at an array of shape (1, 1)",
    }
    for instance in library.instances(op=["softmax", "moments", "gather_add"]):
        report = check_instance(library, instance)
        if words := flaws.pop(instance.params.get("flaw"), None):
            assert report.status == "failed" and words in report.detail, report
        else:
            assert report.status == "passed" and report.passed >= 7, report
    assert not flaws


def test_softmax_takes_views_masks_and_large_values(library, arena):
    x = 300 * normal(11, 77)
    x[:, 5:40] = -numpy.inf
    for strides in (None, (1, 11), (-100, 1)):
        y = library.softmax(arena.put(x, strides), scale=0.25)
        assert_allclose(y.get(), softmax_of(x / 4), rtol=1e-4, atol=1e-30)
    arena.check_guards()


def test_softmax_loops_over_the_rows_that_its_grid_lacks_on_a_gpu(folders):
    library = tilewright.load(folders("gpu") / "out")
    x = normal(2**20 + 3, 4)
    with Arena(library, library.targets[0]) as arena:
        assert_allclose(library.softmax(arena.put(x)).get(), softmax_of(x), rtol=1e-5)


def test_softmax_follows_kernels_that_let_the_next_one_start_early_on_a_gpu(folders):
    library = tilewright.load(folders("gpu") / "out")
    torch = pytest.importorskip("torch")
    for _ in range(30):
        x = torch.randn(64, 1024, 512, device="cuda")
        y = library.softmax(library.reduce(x, 2), scale=0.125)
        torch.testing.assert_close(y, torch.softmax(x.sum(2) / 8, 1), rtol=1e-3, atol=1e-7)


def test_the_cost_chooses_and_requirements_refuse(emulated):
    x = normal(4, 2048, dtype="f2")
    assert [step.id for step in emulated.steps("softmax", x)] == ["softmax_f16_t128_v8"]
    assert [step.id for step in emulated.steps("softmax", x[:, 1:9])] == ["softmax_f16_t64_v1"]
    with pytest.raises(Unsupported, match=r"rows=4 columns=8 x_strides=2048,1\): vectors: each"):
        emulated.softmax(x[:, 1:9], instance="softmax_f16_t64_v8")
    with pytest.raises(Unsupported, match=r"It has: .*f16 moments to f32"):
        emulated.moments(normal(5, dtype="f8"), 2)
    with pytest.raises(Unsupported, match="small_shift"):
        emulated.moments(x[0], 2, shift=-1.75)


def test_stages_share_a_workspace_and_fill_several_outputs(emulated):
    x = normal(500, dtype="f2")
    total, sums = emulated.moments(x, powers=3)
    assert_allclose(sums, [((x.astype(float) - 0.25) ** n).sum() for n in range(4)], rtol=1e-12)
    assert total.shape == () and total.dtype == "f4" and total == numpy.float32(sums[3])
    steps = emulated.steps("moments", x, 3)
    assert [(step.id, step.blocks) for step in steps] == [("moments_f16_p3", n) for n in (3, 1)]

    given = numpy.empty(3)
    assert emulated.op("moments")(x, 2, 0.0, out=(None, given))[1] is given
    assert_allclose(given[1], x.astype(float).sum())


def test_a_tensor_is_updated_in_place(emulated):
    table, index, y = normal(9, 70), numpy.array([8, 0, 8], "i4"), normal(70, 3).T
    expected = 2 * table[index] + 3 * y
    updated, seen = emulated.gather_add(table, index, y, 2, instance="gather_add_f32_none")
    assert updated is y
    assert_allclose(y, expected, atol=1e-5)
    assert_array_equal(seen, index + 10**9)


def test_an_empty_problem_launches_nothing(emulated):
    assert emulated.softmax(normal(0, 8)).shape == (0, 8)
    assert emulated.steps("softmax", normal(3, 0)) == []


def test_a_grid_past_one_launch_is_refused(emulated):
    problems = emulated.op("gather_add").problems
    instance = emulated.instances(op="gather_add")[0]

    def workspace_for(count):
        numbers = problems.op.defaults | {"entries": 1, "width": 1, "count": count}
        views = problems.dense_views(numbers, *emulated.dtypes_of(instance), "fnuz")
        (problem,) = problems(views, DeclaredOptions("", problems.pack_scalars(numbers)), "fnuz")
        return emulated.runtime.workspace_bytes(emulated.number_of(instance), problem.at([0] * 4))

    assert workspace_for(2**26 - 1) == 0
    with pytest.raises(Unsupported, match="cap `blocks`"):
        workspace_for(2**26)


X, V, INDEX = normal(3, 8), normal(8, dtype="f2"), numpy.zeros(3, "i4")
FROZEN = numpy.broadcast_to(numpy.zeros(3), 3)


@pytest.mark.parametrize(
    ("op", "arguments", "options", "words"),
    [
        ("softmax", [], {}, "softmax(x, scale=1.0) needs x"),
        ("softmax", [X, 1, X], {}, "outputs go in out="),
        ("softmax", [X], {"scal": 2}, "did you mean 'scale'?"),
        ("softmax", [X, 2], {"scale": 2}, "got scale twice"),
        ("softmax", [X, "2"], {}, "scale must be a number"),
        ("softmax", [X[0]], {}, "x has the shape (8,), and must be [rows, columns]"),
        ("softmax", [X], {"out": X[:2].copy()}, "which is (3, 8) here"),
        ("softmax", [X], {"out": X.T.copy().T}, "y must be contiguous"),
        ("softmax", [X], {"out": X}, "y overlaps x"),
        ("moments", [V, 2.5], {}, "powers must be a whole number"),
        ("moments", [V, 2**63], {}, "does not fit"),
        ("moments", [V, -2], {}, "axis 0 of out would have the length -1"),
        ("moments", [V[::2], 2], {}, "x must be contiguous"),
        ("moments", [V, 2], {"out": X}, "out holds 1 arrays"),
        ("moments", [V, 2], {"out": (None, FROZEN)}, "read-only"),
        ("gather_add", [X, INDEX.astype("i8"), X.copy()], {}, "index is i64, and must be i32"),
        ("gather_add", [X, INDEX, X[:, :4].copy()], {}, "y has the shape (3, 4)"),
        ("gather_add", [X, INDEX, X], {}, "y overlaps table"),
    ],
)
def test_a_slip_in_a_call_is_named(emulated, op, arguments, options, words):
    with pytest.raises(InvalidProblem) as caught:
        emulated.op(op)(*arguments, **options)
    assert words in str(caught.value)


def test_jit_compiles_an_instance_of_the_same_arguments_only(folder, library, arena, tmp_path):
    need_run_time_compiler(library.targets[0])
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    family = tmp_path / "softmax.yaml"
    text = family.read_text().replace("[32, 64, 128,", "[32, 64, 128, 192,")
    family.write_text(text.replace("2**20", "2"))
    spec = write_spec(tmp_path, [{"op": "softmax"}], families=[family.name])
    x, instance = normal(5, 1000), "softmax_f32_t192_v4"
    jit = tilewright.load(folder / "out", jit=spec)
    assert_allclose(jit.softmax(arena.put(x), instance=instance).get(), softmax_of(x), rtol=1e-5)
    assert [step.blocks for step in jit.steps("softmax", arena.put(x), instance=instance)] == [2]
    with pytest.raises(Unsupported, match="vectors"):
        jit.softmax(arena.put(x[:, 1:]), instance=instance)

    family.write_text(family.read_text().replace("scalar: f32", "scalar: f64"))
    with pytest.raises(Unsupported, match="not built with softmax and these `arguments`"):
        tilewright.load(folder / "out", jit=spec).softmax(arena.put(x), instance=instance)


@pytest.mark.parametrize(("target", "suffix"), [("gfx942", "hsaco"), ("sm_90a", "cubin")])
def test_the_softmax_compiles_at_run_time(tmp_path, target, suffix):
    need_run_time_compiler(target)
    name = "softmax_f16_t256_v8"
    cli("rtc", EXAMPLE / "spec.yaml", "--target", target, "--id", name, "-o", tmp_path)
    code = (tmp_path / f"{name}.{suffix}").read_bytes()
    assert code.startswith(b"\x7fELF") and name.encode() + b"\0" in code


@pytest.mark.parametrize("place", PLACES)
def test_the_example_builds_with_cmake_and_runs_from_c(tmp_path, place):
    cmake(
        *(EXAMPLE, "-B", tmp_path, f"-DGPU_TARGETS={target_at(place)}"),
        f"-DCMAKE_PREFIX_PATH={cli('--cmake-dir').stdout.strip()}",
        f"-DCMAKE_C_FLAGS=-std=c99 {' '.join(STRICT)}",
    )
    cmake("--build", tmp_path)
    assert run(tmp_path / "softmax_from_c").endswith("_v4: 0 wrong values\n")


def test_the_header_is_also_strict_cpp(folders, tmp_path):
    header = folders("emulated") / "out/src/include/kernels.h"
    run("c++", "-xc++", "-std=c++17", "-fsyntax-only", *STRICT, f"-I{ROOT}/include", header)


def test_a_problem_from_another_header_is_refused(emulated):
    problems, instance = emulated.op("softmax").problems, emulated.instances(op="softmax")[0]
    numbers = {"rows": 1, "columns": 8}
    views = problems.dense_views(numbers, *emulated.dtypes_of(instance), "fnuz")
    (problem,) = problems(views, DeclaredOptions("", problems.pack_scalars(numbers)), "fnuz")
    packed = problem.at([0, 0])
    stale = packed.replace(problems.op.key.to_bytes(8, "little"), bytes(8))
    with pytest.raises(Unsupported, match="no op with this problem's key"):
        emulated.runtime.select(0, stale, 1)


def test_tune_keeps_only_right_instances_and_the_library_follows(folder, tmp_path):
    workload, tuning = tmp_path / "workload.csv", tmp_path / "tuning.tsv"
    workload.write_text("entries,width,count,alpha\n5,40,7,2\n")
    options = (folder / "out", "--workload", workload, "--dtype=f32", "--format=json")
    # The flawed instances cost the least, so they are tried first.
    (row,) = json.loads(cli("tune", *options, "-o", tuning, "--repeats=1").stdout)
    assert row["failed"] == 5  # a workload's tensors are dense, which hides the flaw in the strides
    assert row["instance"] in ("gather_add_f32_none", "gather_add_f32_strides")
    assert "f32 gather_add (entries=5 width=40 count=7)" in tuning.read_text()
    (timed,) = json.loads(cli("bench", *options, "--tuning", tuning).stdout)
    assert timed["instance"] == row["instance"] and timed["tflops"] is None
    moved = 4 * (5 * 40 + 7 + 2 * 7 * 40) + 8 * 7
    assert timed["gbps"] == pytest.approx(moved / timed["us"] / 1e3, rel=0.02)


def test_explain_ranks_the_instances_for_a_problem(emulated):
    found = cli("explain", emulated.directory, "rows=4", "columns=2044", "--format=json").stdout
    verdicts = {row["id"]: row["rank"] or row["rule"] for row in json.loads(found)}
    assert (verdicts["softmax_f16_t128_v1"], verdicts["softmax_f16_t128_v8"]) == (1, "vectors")


def with_reference(folders, tmp_path, source):
    """A copy of the build, as if its softmax had named this reference."""
    out = tmp_path / "out"
    shutil.copytree(folders("emulated") / "out", out, ignore=shutil.ignore_patterns(".*", "src"))
    manifest = json.loads((out / "manifest.json").read_text())
    softmax = manifest["own_ops"][-1]
    softmax["reference"] = source and softmax["reference"] | {"source": source}
    (out / "manifest.json").write_text(json.dumps(manifest))
    return out


def test_without_a_reference_only_check_and_tune_refuse(folders, tmp_path):
    out, workload = with_reference(folders, tmp_path, None), tmp_path / "workload.csv"
    workload.write_text("rows,columns\n2,16\n")
    for command in (["check", out], ["tune", out, "--workload", workload]):
        words = cli(*command, ok=False).stderr
        assert "nothing says what softmax must compute" in words and "FILE.py:FUNCTION" in words
    assert "softmax_f16" in cli("bench", out, "--workload", workload).stdout


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\nimport absent_module", "reference.py:2: ModuleNotFoundError"),
        ("\n\ndef softmax(:", "reference.py:3: SyntaxError"),
        ("def soft_max(x, scale): pass", "did you mean 'soft_max'?"),
        ("def softmax(x): pass", "unexpected keyword argument 'scale'"),
        ("def softmax(x, scale):\n  return x[99]", "reference.py:2: IndexError"),
        ("def softmax(x, scale): pass", "returned nothing, and must return numbers for y (9, 520)"),
        ("def softmax(x, scale): return x[0]", "returned float64 (520,)"),
    ],
)
def test_a_fault_in_a_reference_is_located_and_stops_nothing_else(folders, tmp_path, source, words):
    library = tilewright.load(with_reference(folders, tmp_path, source))
    assert_allclose(library.softmax(X), softmax_of(X), rtol=1e-5)
    report = check_instance(library, library.instances(op="softmax", vec=1)[0])
    assert report.status == "failed" and words in report.detail


def test_new_writes_a_start_that_works(tmp_path):
    folder = tmp_path / "my op"
    advice = cli("new", "affine", "-o", folder).stderr
    assert f"tilewright build '{folder}/spec.yaml'" in advice
    cli("build", folder / "spec.yaml", "-o", folder / "build", "--target", "emu-gfx942")
    assert "8 passed, 0 failed" in cli("check", folder / "build").stdout
    assert "wide" in cli("bench", folder / "build", "--workload", folder / "workload.csv").stdout

    found = importlib.util.spec_from_file_location("manifest", folder / "build/manifest.py")
    found.loader.exec_module(manifest := importlib.util.module_from_spec(found))
    assert_array_equal(manifest.load().affine(X, X[0], scale=2), 2 * X + X[0])

    (folder / "family.yaml").write_text("mine")
    assert "replaces nothing" in cli("new", "affine", "-o", folder, ok=False).stderr
    assert (folder / "family.yaml").read_text() == "mine"
