"""The kinds of fault that other GEMM libraries have shipped, tried on every pipeline."""

import ml_dtypes
import numpy
import pytest
from tilewright.ops.gemm.frontend import GemmOptions, gemm_problems
from tilewright.ops.gemm.reference import GemmCase

from far_array import FarArena, FarArray
from kernel_support import (
    assert_passes_check,
    build_for,
    has_matrix_unit,
    hopper_entries,
    pipelines_on,
    run_case,
    target_named,
    tiled,
)
from tilewright import InvalidProblem, Unsupported
from tilewright.run.arrays import numpy_dtype
from tilewright.verify.guarded import Arena, GuardedArray
from tilewright.verify.numerics import sample


@pytest.fixture(scope="module", params=["emu-gfx942", "emu-gfx1100", "gpu"])
def target(request):
    return target_named(request.param)


@pytest.fixture(scope="module")
def library(target, tmp_path_factory):
    """K runs along memory in rcr, and across it in crc."""
    both = ["rcr", "crc"]
    entries = [tiled(target, layout=both, **axes) for axes in pipelines_on(target)]
    entries += [
        tiled(target, vec_a=1, vec_b=1, vec_c=1),
        tiled(target, family="gemm_simt", stages=2),
        tiled(target, write="atomic"),
        tiled(target, layout=both, repack="unaligned"),
        *hopper_entries(target, "f16", "rcr"),
        *hopper_entries(target, "f16", "crc"),
    ]
    return build_for(target, tmp_path_factory, entries)


def stores(library):
    return [each for each in library.instances() if each.params.get("write") != "atomic"]


class Call:
    """One GEMM through the C interface, where the caller owns the workspace."""

    def __init__(self, arena, library, instance, case):
        views = case.views(instance.params["layout"], *library.dtypes_of(instance))
        random = numpy.random.default_rng(0)
        a, b = (sample(random, view.shape, view.dtype, case.exact) for view in views[:2])
        self.product = a.astype(float) @ b.astype(float)
        self.out = GuardedArray(arena, views[2], None)
        arrays = [arena.put(a, views[0].strides), arena.put(b, views[1].strides), self.out]
        self._framework = GuardedArray.tilewright_framework
        options = GemmOptions(deterministic=False, splits=case.splits)
        problem = next(gemm_problems([*views, None, None, None], options))
        self._problem = problem.at([*map(self._framework.pointer, arrays), 0, 0, 0])
        self._runtime, self._number = library.runtime, library.number_of(instance)
        self.size = library.runtime.workspace_bytes(self._number, self._problem)
        self._workspace = self._framework.pointer(self._framework.workspace(self.size, arena))

    def run(self, missing_bytes=0):
        size = self.size - missing_bytes
        self._runtime.run(self._number, self._problem, self._workspace, size, 0)
        return self.out.get()


def test_every_pipeline_passes_check(library, target):
    built = {(each.params.get("pipeline"), each.params["stages"]) for each in library.instances()}
    assert built >= {(axes["pipeline"], axes["stages"]) for axes in pipelines_on(target)}
    assert_passes_check(library)


def test_k_of_one_to_six_tiles_and_either_side(library):
    for instance in library.instances():
        tile_k, stages = instance.params["tile_k"], instance.params["stages"]
        for tiles in range(1, max(6, stages + 2) + 1):
            ran = {
                extra
                for extra in (-8, -1, 0, 1, 8)
                if run_case(GemmCase(32, 32, tiles * tile_k + extra, splits=1), library, instance)
            }
            assert ran >= {-8, 0, 8}, instance.id


@pytest.mark.parametrize("splits", [1, 2, 128])
def test_split_k_keeps_to_its_workspace(library, target, splits):
    for instance in library.instances():
        case = GemmCase(24, 40, 5 * instance.params["tile_k"] + 8, splits=splits)
        with Arena(library, target.name) as arena:
            call = Call(arena, library, instance, case)
            for _ in range(2):  # the second run finds the first one's output and workspace
                numpy.testing.assert_array_equal(call.run(), call.product, instance.id)
            arena.check_guards()
            if splits > 1:
                with pytest.raises(InvalidProblem, match=f"workspace of {call.size} bytes"):
                    call.run(missing_bytes=1)


@pytest.mark.parametrize("splits", [0, 1, 4])
def test_a_very_long_sum_is_split_even_if_the_device_is_full(library, splits):
    """Matrix units truncate."""
    case = GemmCase(8192, 8192, 5 * 2**19)
    for instance in stores(library):
        views = case.views(instance.params["layout"], *library.dtypes_of(instance))
        options = GemmOptions(splits=splits)
        problem = next(gemm_problems([*views, None, None, None], options)).at([0] * 6)
        size = library.runtime.workspace_bytes(library.number_of(instance), problem)
        assert size == 5 * 4 * case.m * case.n, instance.id


def test_repeated_runs_are_bit_equal(library, target, monkeypatch):
    for instance in stores(library):
        with Arena(library, target.name) as arena:
            call = Call(arena, library, instance, GemmCase(40, 72, 520, exact=False, splits=4))
            results = set()
            for order in ("forward", "reverse", "mixed"):
                monkeypatch.setenv("TILEWRIGHT_EMU_ORDER", order)
                results.add(call.run().tobytes())
            assert len(results) == 1, instance.id


def test_atomics_are_used_only_on_request(library, target):
    (atomic,) = library.instances(write="atomic")
    views = GemmCase(64, 64, 8192).views("rcr", *library.dtypes_of(atomic))
    for deterministic in (True, False):
        options = GemmOptions(deterministic=deterministic)
        problem = next(gemm_problems([*views, None, None, None], options)).at([0] * 6)
        chosen = library.runtime.select(0, problem, len(library.instances()))
        assert (library.number_of(atomic) in chosen) != deterministic
    with Arena(library, target.name) as arena:
        ones = numpy.ones((16, 16), numpy.float16)
        with pytest.raises(Unsupported, match="deterministic=False"):
            library.gemm(arena.put(ones), arena.put(ones, (1, 16)), instance=atomic)


def far_product(library, instance, shape, pitch, batch_stride):
    """Multiplies square matrices. Returns the bytes that each spans, or None on a refusal."""
    random = numpy.random.default_rng(0)
    a, b, c = (sample(random, shape, library.dtypes_of(instance)[0], True) for _ in range(3))
    strides = {"r": (batch_stride, pitch, 1), "c": (batch_stride, 1, pitch)}
    with FarArena(library, instance.target) as arena:
        left, right, out = (
            FarArray(arena, values, strides[order])
            for values, order in zip((a, b, c), instance.params["layout"], strict=True)
        )
        try:
            library.gemm(left, right, out=out, instance=instance, deterministic=False)
        except Unsupported:
            return None
        expected = a.astype(numpy.float32) @ b.astype(numpy.float32)
        numpy.testing.assert_array_equal(out.get(), expected, instance.id)
        return out.span


def test_a_batch_offset_past_two_to_the_31(library):
    for instance in library.instances():
        assert far_product(library, instance, (2, 24, 24), 32, 2**31 + 64) > 2**32


def test_matrices_that_span_more_than_4_gib(library):
    for instance in library.instances():
        assert far_product(library, instance, (1, 136, 136), 2**24 - 64, 0) > 2**32, instance.id


@pytest.mark.parametrize(
    ("size", "pitch"), [(64, 2**24), (64, 2**24 + 2**19), (2, 2**30), (8, 2**29)]
)
def test_a_tile_that_spans_2_gib_is_refused_or_right(library, size, pitch):
    spans = [far_product(library, each, (1, size, size), pitch, 0) for each in library.instances()]
    assert any(spans)


def test_tiles_that_are_no_power_of_two(target, tmp_path_factory):
    entries = [
        tiled(
            target,
            layout=layout,
            **axes | {"tile_m": tile, "tile_n": 128, "waves_m": 1, "waves_n": 8},
        )
        for axes in pipelines_on(target)
        for tile, layout in ((48, "crr"), (96, "rcc"), (192, "ccr"))
    ]
    library = build_for(target, tmp_path_factory, entries)
    assert len(library.instances()) == len(entries)
    for instance in library.instances():
        tile = instance.params["tile_m"]
        assert run_case(GemmCase(tile, 128, 32), library, instance)
        assert run_case(GemmCase(tile + 8, 120, 104), library, instance)


@pytest.mark.parametrize("name", ["emu-gfx942", "emu-gfx950", "gpu"])
def test_the_two_encodings_of_f8_are_told_apart(name, tmp_path_factory):
    target = target_named(name)
    if not has_matrix_unit(target, "f8"):
        pytest.skip(f"{target.name} has no f8")
    entries = [tiled(target, "f8", **axes) for axes in pipelines_on(target)]
    library = build_for(target, tmp_path_factory, entries + hopper_entries(target, "f8", "rcr"))
    encodings = {"fnuz": (ml_dtypes.float8_e4m3fnuz, 240), "ocp": (ml_dtypes.float8_e4m3fn, 448)}
    encoding = library.manifest["targets"][0]["fp8"]
    assert encoding == ("fnuz" if "gfx942" in target.name else "ocp")
    own, largest = encodings.pop(encoding)
    ((other, _),) = encodings.values()
    a, b = numpy.full((16, 16), 240.0), numpy.eye(16)
    for instance in library.instances():
        assert numpy_dtype(library.dtypes_of(instance)[0]) == own
        with Arena(library, target.name) as arena:
            highest = arena.put(numpy.full_like(a, largest).astype(own))
            product = library.gemm(highest, arena.put(b.astype(own), (1, 16)), instance=instance)
            assert (product.get() == largest).all()
            mixed_up = arena.put(a.astype(other)), arena.put(b.astype(other), (1, 16))
            with pytest.raises(Unsupported, match=r"FNUZ.*OCP|OCP.*FNUZ"):
                library.gemm(*mixed_up, instance=instance)
