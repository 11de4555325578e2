"""The limits on splits and workspaces, for every op, whoever names the splits. Nothing runs."""

import math

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from tilewright.ops.conv.problems import Window
from tilewright.ops.conv.reference import ConvShape
from tilewright.ops.conv.rows import ConvRow
from tilewright.ops.gemm.workload import GemmRow
from tilewright.ops.reduce.workload import ReduceRow

from conv_support import OPS, SAME
from support import write_spec
from tilewright.building.native import resolve_targets
from tilewright.c_interface import c_type
from tilewright.errors import Place
from tilewright.fitting.planners import planners_of
from tilewright.model.spec import read_spec
from tilewright.space.selection import select
from tilewright.tuning.fixture import bytes_of

WRITES = {"write": ["store", "atomic"]}
ENTRIES = [
    {"op": "gemm", "dtype": ["f16", "i8"], "layout": "rcr", **WRITES},
    {"op": "reduce", "dtype": ["f16", "i8"], "reduction": "argmax"},
    *({"op": op, "dtype": "f16", "layout": "nhwc"} for op in OPS),
    {"op": "conv_fwd", "dtype": "i8", "layout": "nhwc"},
    {"op": "conv_bwd_weight", "dtype": "f16", "layout": "nhwc", "preset": "minimal", **WRITES},
]
LONGEST_SPLIT = {"f16": 2**19, "i8": 2**17 - 512}
HERE = ("row", Place("test"))


@pytest.fixture(scope="module")
def planners(tmp_path_factory):
    spec = read_spec(
        write_spec(tmp_path_factory.mktemp("limits"), ENTRIES, ["emu-gfx942", "sm_90a"])
    )
    with planners_of(select(spec, resolve_targets(spec, (), print))) as found:
        yield found


def plans(planner, problem):
    for number in planner.runtime.select(planner.target, problem, len(planner.ids)):
        plan = c_type("tw_plan")()
        assert planner.runtime._table.plan(number, problem, plan) == 0
        assert plan.workspace_bytes == planner.runtime.workspace_bytes(number, problem)
        yield planner.runtime.instance_id(number), plan


def lengths(bits):
    return st.integers(0, bits - 1).flatmap(lambda bit: st.integers(2**bit, 2 ** (bit + 1)))


def conv(op, *shape, dtype="f16"):
    return ConvRow(*HERE, dtype, None, op, "nhwc", ConvShape(*shape))


@st.composite
def rows(draw):
    op = draw(st.sampled_from(["gemm", "reduce", *OPS]))
    dtype = "f16" if "bwd" in op else draw(st.sampled_from(["f16", "i8"]))
    if op == "gemm":
        return GemmRow(*HERE, dtype, None, *map(draw, map(lengths, (15, 15, 23, 5))), "rcr")
    if op == "reduce":
        shape = (draw(lengths(20)), draw(lengths(20)))
        return ReduceRow(*HERE, dtype, None, shape, (draw(st.integers(0, 1)),), "argmax")
    sizes = [draw(lengths(bits)) for bits in (9, 4, 15, 11)]
    if draw(st.integers(0, 5)) == 0:
        sizes[2:] = 1, 1  # depthwise
    taps, stride = draw(st.sampled_from([1, 3, 7])), draw(st.integers(1, 2))
    image = (draw(lengths(8)), draw(lengths(8)))
    windows = (Window(stride, 1, taps // 2, taps // 2),) * 2
    return conv(op, *sizes, image, (taps, taps), windows, dtype=dtype)


def terms_and_padded_sums(row, output):
    """The second pass of a convolution has its channels in whole lines."""
    sums = math.prod(output.shape)
    if isinstance(row, GemmRow):
        return row.k, sums
    if isinstance(row, ReduceRow):
        return 0, 0
    shape = row.shape
    channels = shape.features if row.op == "conv_fwd" else shape.channels
    line = 64 if row.op == "conv_bwd_weight" else 8
    # Backward data sums the taps of one phase.
    phase = (
        math.prod(shape.taps) if row.op == "conv_bwd_data" and shape.windows[0].stride > 1 else 1
    )
    terms = shape.terms(row.op)
    if row.op == "conv_fwd":  # a tap that meets only padding is skipped
        axes = zip(shape.lengths, shape.taps, shape.windows, strict=True)
        terms = shape.channels * math.prod(
            sum(
                any(0 <= at * w.stride + tap - w.left < n for at in range(w.outputs(n, taps)))
                for tap in range(taps)
            )
            for n, taps, w in axes
        )
    elif row.op == "conv_bwd_data" and phase == 1:
        reaching = (min(taps, 2 * n - 1) for n, taps in zip(shape.lengths, shape.taps, strict=True))
        terms = shape.features * math.prod(reaching)
    return terms // phase, sums // channels * math.ceil(channels / line) * line


@settings(max_examples=400)
@given(row=rows(), splits=st.sampled_from([0, 1, 2, 3, 128, 2**31 - 1]), atomics=st.booleans())
@example(conv("conv_bwd_data", 256, 1, 64, 64, (56, 56), (3, 3), (SAME,) * 2), 128, False)
@example(
    conv("conv_bwd_data", 256, 1, 3, 64, (224,) * 2, (7, 7), (Window(1, 1, 3, 3),) * 2), 128, False
)
@example(conv("conv_fwd", 1, 1, 10700, 1, (1, 1), (7, 7), (Window(1, 1, 3, 3),) * 2), 1, False)
@example(conv("conv_bwd_weight", 256, 32, 1, 1, (112, 112), (3, 3), (SAME,) * 2), 1, False)
def test_no_split_is_too_long_and_no_workspace_outgrows_its_problem(planners, row, splits, atomics):
    for planner in planners.values():
        problem = row.problem("ocp", atomics, planner.runtime)
        tensor_bytes = sum(map(bytes_of, [*problem.inputs, problem.output]))
        assume(tensor_bytes < 2**40)
        input_elements = sum(math.prod(each.shape) for each in problem.inputs)
        terms, sums = terms_and_padded_sums(row, problem.output)
        fewest = max(1, math.ceil(terms / LONGEST_SPLIT[row.dtype]))
        accepted = list(plans(planner, problem.packed(splits)))
        assert accepted
        for name, plan in accepted:
            assert plan.splits >= fewest, name
            assert plan.partial_bytes <= max(tensor_bytes, 2**24, 4 * sums * fewest), name
            assert plan.workspace_bytes - plan.partial_bytes <= 16 * input_elements + 256, name


@pytest.mark.parametrize(
    ("row", "tuned", "expected"),
    [
        (GemmRow(*HERE, "f16", None, 64, 64, 5 * 2**19, 1, "rcr"), 1, 5),
        (conv("conv_bwd_weight", 5, 1, 64, 64, (1024, 1024), (3, 3), (SAME,) * 2), 2, 10),
        (GemmRow(*HERE, "f16", None, 1024, 1024, 1024, 1, "rcr"), 16, 4),
        (GemmRow(*HERE, "f16", None, 64, 64, 5 * 2**19, 1, "rcr"), 7, 7),
    ],
)
def test_a_tuning_file_keeps_to_the_limits_too(planners, tmp_path, row, tuned, expected):
    planner = planners["emu-gfx942"]
    problem = row.problem("ocp", False, planner.runtime).packed()
    *_, (slowest, _) = plans(planner, problem)
    key = planner.runtime.tuning_key(planner.target, problem)
    (tmp_path / "t.tsv").write_text(f"tilewright-tuning\t1\n{key}\t{slowest}\t{tuned}\t1.0\n")
    planner.runtime.use_tuning(tmp_path / "t.tsv")
    try:
        name, plan = next(plans(planner, problem))
    finally:
        planner.runtime.use_tuning(None)
    assert (name, plan.splits) == (slowest, expected)
