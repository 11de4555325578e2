"""gfx90a's f16 matrix instructions flush subnormals, and small gradients must survive that."""

import numpy
import pytest
from numpy.testing import assert_array_equal
from tilewright.ops.conv.problems import ROLES, Window
from tilewright.ops.conv.reference import ConvShape, call_conv, conv_reference, layout_strides

from kernel_support import assert_passes_check, build_for, target_named, tiled
from tilewright.verify.guarded import Arena

TARGET = target_named("emu-gfx90a")
SHAPE = ConvShape(2, 1, 16, 24, (5, 6), (3, 2), (Window(1, 1, 1, 1),) * 2)
HALF = {"dtype": "f16", "out_dtype": "f32", "layout": "nhwc"}
MMA = HALF | {"preset": "minimal", "vec": 8, "tile_m": 64, "tile_n": 64}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    entries = [
        tiled(TARGET, "f16", out_dtype="f32"),
        tiled(TARGET, "bf16", out_dtype="f32"),
        MMA | {"family": "conv_bwd_data_mma", "instruction": "32x32x8"},
        MMA | {"family": "conv_bwd_weight_mma", "instruction": "16x16x16"},
        HALF | {"family": "conv_bwd_data_direct", "where": ["tile_n == 16 and vec == 8"]},
    ]
    return build_for(TARGET, tmp_path_factory, entries)


@pytest.mark.parametrize(("dtype", "least_normal"), [("float16", 2**-14), ("bfloat16", 2**-126)])
def test_the_emulated_instructions_flush_subnormals(library, dtype, least_normal):
    small = numpy.zeros((8, 8), dtype)
    small[0, 0], small[1, 1] = least_normal, least_normal / 2
    large = numpy.diag([1024] * 8).astype(dtype)
    for a, b in ((small, large), (large, small)):
        product = library.gemm(a, b.T, out_dtype="f32")
        assert product.diagonal()[:2].tolist() == [1024 * least_normal, 0]


@pytest.mark.parametrize("tiny", [0, 1])
@pytest.mark.parametrize("op", ["conv_bwd_data", "conv_bwd_weight"])
def test_a_backward_convolution_keeps_every_bit_of_a_subnormal(library, op, tiny):
    """The sums are whole multiples of the least subnormal, so nothing is rounded."""
    random, inputs = numpy.random.default_rng(0), {}
    for role in ROLES[op][:2]:
        limit, unit = (2048, 2.0**-24) if role == ROLES[op][tiny] else (4, 1.0)
        inputs[role] = random.integers(-limit, limit, SHAPE.shapes[role]) * unit
    assert library.instances(op=op)
    for instance in library.instances(op=op):
        with Arena(library, TARGET.name) as arena:
            arrays = [
                arena.put(x.astype("f2"), layout_strides(x.shape, "nhwc")) for x in inputs.values()
            ]
            result = call_conv(library, op, SHAPE, *arrays, instance=instance, out_dtype="f32")
            assert_array_equal(result.get(), conv_reference(op, SHAPE, inputs), instance.id)


def test_the_instances_pass_check(library):
    assert_passes_check(library)
