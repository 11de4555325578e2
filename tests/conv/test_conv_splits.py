"""Backward weight's splits: the workspace, determinism, and atomic adds."""

import struct

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tilewright.ops.conv.problems import Window
from tilewright.ops.conv.reference import ConvCase, ConvShape, call_conv, layout_strides

from conv_support import F16, SAME, conv_shapes, definition, implicit, query
from kernel_support import build_for, target_named
from support import build, cli, write_spec
from tilewright import InvalidProblem, Unsupported
from tilewright.dtypes import DTYPES
from tilewright.run.arrays import View
from tilewright.verify.guarded import Arena, GuardedArray
from tilewright.verify.numerics import sample

OP = "conv_bwd_weight"
ODD = ConvShape(4, 1, 3, 5, (33, 32), (3, 3), (SAME, SAME))  # 132 K tiles
EVEN = ConvShape(2, 2, 8, 16, (9, 9), (3, 3), (SAME, SAME))
ALLOW_ATOMICS_OFFSET, ROUNDING_ATOMICS, SEPARATE_SPLITS = 12, 2, 3


@pytest.fixture(scope="module", params=["emu-gfx942", "gpu"])
def library(request, tmp_path_factory):
    target = target_named(request.param)
    entries = [
        implicit(target, OP, vec=[1, 8], write=["store", "atomic"]),
        implicit(target, OP, vec=4, write="atomic", out_dtype="f32"),
    ]
    return build_for(target, tmp_path_factory, entries)


class Buffers:
    """One problem in guarded memory, for the C interface."""

    def __init__(self, library, arena, instance, shape, atomics=None, exact=True, **options):
        self.arena, self.number = arena, library.number_of(instance)
        random = numpy.random.default_rng(0)
        self.inputs = [sample(random, shape.shapes[role], F16, exact) for role in "xy"]
        out_dtype = DTYPES[instance.params["out_dtype"]]
        self.old = sample(random, shape.shapes["w"], out_dtype, True)
        view = View(self.old.shape, layout_strides(self.old.shape, "nhwc"), out_dtype)
        self.out = GuardedArray(arena, view, self.old if options.get("beta") else None)
        arrays = [arena.put(each, layout_strides(each.shape, "nhwc")) for each in self.inputs]
        addresses = [each.memory + each.start for each in (*arrays, self.out)]
        problem = bytearray(query(OP, shape, out_dtype=out_dtype, **options).at([*addresses, 0]))
        if atomics:
            struct.pack_into("i", problem, ALLOW_ATOMICS_OFFSET, atomics)
        self.problem = bytes(problem)
        self.workspace_bytes = arena.runtime.workspace_bytes(self.number, self.problem)
        self.workspace = GuardedArray(
            arena, View((self.workspace_bytes,), (1,), DTYPES["i8"]), None
        )

    def run(self, short_by=0):
        address = self.workspace.memory + self.workspace.start if self.workspace_bytes else 0
        self.arena.runtime.run(
            self.number, self.problem, address, self.workspace_bytes - short_by, 0
        )
        self.arena.check_guards()
        return self.out.get()


@pytest.mark.parametrize("splits", [1, 2, 128])
def test_an_exact_workspace_suffices_twice_and_a_short_one_is_refused(library, splits):
    for instance in library.instances():
        with Arena(library, instance.target) as arena:
            call = Buffers(library, arena, instance, ODD, splits=splits, deterministic=False)
            expected = definition(OP, ODD, *call.inputs)
            for _ in range(2):
                numpy.testing.assert_array_equal(call.run(), expected, instance.id)
            if call.workspace_bytes:
                with pytest.raises(InvalidProblem, match=f"workspace of {call.workspace_bytes} b"):
                    call.run(short_by=1)


@pytest.mark.parametrize(
    ("write", "out_dtype", "splits", "atomics", "sets"),
    [
        ("store", "f16", 1, None, 0),
        ("store", "f16", 3, None, 3),
        ("store", "f16", 3, ROUNDING_ATOMICS, 3),
        ("atomic", "f16", 1, None, 0),
        ("atomic", "f16", 3, None, 1),
        ("atomic", "f16", 3, ROUNDING_ATOMICS, 0),
        ("atomic", "f16", 3, SEPARATE_SPLITS, 3),
        ("atomic", "f32", 3, None, 0),
        ("atomic", "f32", 3, SEPARATE_SPLITS, 3),
    ],
)
def test_the_workspace_holds_so_many_f32_copies_of_the_filter(
    library, write, out_dtype, splits, atomics, sets
):
    instances = library.instances(write=write, out_dtype=out_dtype)
    assert instances
    for instance in instances:
        with Arena(library, instance.target) as arena:
            call = Buffers(
                library, arena, instance, EVEN, atomics, splits=splits, deterministic=False
            )
            assert call.workspace_bytes == sets * 4 * call.old.size
            numpy.testing.assert_array_equal(call.run(), definition(OP, EVEN, *call.inputs))


@settings(max_examples=40)
@given(shape=conv_shapes(ranks=(1, 2)), splits=st.integers(1, 4), beta=st.sampled_from([0, 1, -2]))
def test_atomic_adds_straight_into_the_result(library, shape, splits, beta):
    options = {"splits": splits, "alpha": 0.5, "beta": beta, "deterministic": False}
    for instance in library.instances(write="atomic"):
        with Arena(library, instance.target) as arena:
            call = Buffers(library, arena, instance, shape, ROUNDING_ATOMICS, **options)
            expected = 0.5 * definition(OP, shape, *call.inputs) + beta * call.old
            numpy.testing.assert_array_equal(call.run(), expected, instance.id)


def test_partial_sums_are_not_rounded_without_consent(library):
    """The halves of this sum are too large for f16, and cancel."""
    shape = ConvShape(2, 1, 8, 8, (16, 16), (1, 1), (Window(),) * 2)
    x = numpy.full(shape.shapes["x"], 32, numpy.float16)
    dy = x * numpy.array([1, -1], numpy.float16).reshape(2, 1, 1, 1)
    for instance in library.instances(out_dtype="f16"):
        with Arena(library, instance.target) as arena:
            inputs = [arena.put(each, layout_strides(each.shape, "nhwc")) for each in (x, dy)]
            keywords = {"instance": instance, "splits": 2, "deterministic": False}
            assert not call_conv(library, OP, shape, *inputs, **keywords).get().any()


def test_random_data_lies_within_the_bound(library):
    for instance in library.instances():
        ConvCase(EVEN, exact=False, splits=4, fusion="linear", gaps=1).run(library, instance)


def test_atomic_instances_are_never_chosen_unless_asked_for(library):
    def chosen(**options):
        numbers = library.runtime.select(0, query(OP, ODD, **options).at([0] * 4), 10)
        return {library.runtime.instance_id(number) for number in numbers}

    atomic = {each.id for each in library.instances(write="atomic", out_dtype="f16")}
    assert chosen() == chosen(deterministic=False) - atomic
    assert atomic < chosen(deterministic=False)
    instance = library.instances(write="atomic", out_dtype="f16")[0]
    with pytest.raises(Unsupported, match=r"deterministic: .*deterministic=False"):
        library.runtime.workspace_bytes(library.number_of(instance), query(OP, ODD).at([0] * 4))


def test_no_preset_adds_atomically(tmp_path):
    entry = {"op": OP, "dtype": "f16", "layout": "nhwc"}
    listing = cli("list", write_spec(tmp_path, [entry], ["gfx942", "sm_90a"]), "--format", "csv")
    assert "_mma_" in listing.stdout
    assert "write_atomic" not in listing.stdout


def test_both_ways_to_write_compile_for_real_targets(tmp_path):
    entry = {"op": OP, "dtype": "bf16", "layout": "nhwc", "preset": "minimal"}
    targets = ["gfx908", "gfx942", "sm_80"]
    library = build(tmp_path, [entry | {"vec": [1, 8], "write": ["store", "atomic"]}], targets)
    assert [each.resources["spills"] for each in library.instances(target="gfx942")] == [0] * 4


def test_the_default_gives_the_same_bits_every_time(library, monkeypatch):
    random = numpy.random.default_rng(0)
    x, dy = (sample(random, ODD.shapes[role], F16, False) for role in "xy")
    results = set()
    with Arena(library, library.targets[0]) as arena:
        inputs = [arena.put(each, layout_strides(each.shape, "nhwc")) for each in (x, dy)]
        assert len(library.steps(OP, *inputs, ODD.shapes["w"], padding=1)) > 1
        for order in ("forward", "reverse", "mixed"):
            monkeypatch.setenv("TILEWRIGHT_EMU_ORDER", order)
            results.add(call_conv(library, OP, ODD, *inputs).get().tobytes())
    assert len(results) == 1


def test_atomic_instances_that_keep_their_splits_apart_give_the_same_bits_every_time(
    library, monkeypatch
):
    """With an f32 result, whose last bits show the order of the adds."""
    (instance,) = library.instances(out_dtype="f32")
    results = set()
    with Arena(library, instance.target) as arena:
        call = Buffers(library, arena, instance, ODD, SEPARATE_SPLITS, exact=False, splits=16)
        for order in ("forward", "reverse", "mixed"):
            monkeypatch.setenv("TILEWRIGHT_EMU_ORDER", order)
            results.add(call.run().tobytes())
        numpy.testing.assert_allclose(call.run(), definition(OP, ODD, *call.inputs), atol=1e-3)
    assert len(results) == 1


@pytest.mark.parametrize("splits", [0, 1])
def test_a_very_long_sum_is_split_even_if_the_device_is_full(library, splits):
    """Matrix units truncate: 4.8 million pixels in one split were off by half a percent."""
    shape = ConvShape(5, 1, 2048, 2048, (1024, 1024), (3, 3), (SAME, SAME))
    (instance,) = library.instances(vec=1, write="store")
    problem = query(OP, shape, splits=splits).at([0] * 4)
    partial_sets = library.runtime.workspace_bytes(library.number_of(instance), problem) / (
        4 * 9 * 2048 * 2048
    )
    assert partial_sets == shape.terms(OP) / 2**19
