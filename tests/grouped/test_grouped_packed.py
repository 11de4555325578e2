"""The grouped ops with packed weights, against float64 of a checkpoint's dequantised tensors."""

from dataclasses import replace

import ml_dtypes
import numpy
import pytest
from numpy.testing import assert_array_equal

import tilewright
from grouped_support import BF16, EMULATED, OPS, dense_reference
from support import build, gpu_target
from tilewright import InvalidProblem, Unsupported
from tilewright.run.arrays import dtype_named
from tilewright.verify.declared_cases import declared_cases
from tilewright.verify.guarded import Arena
from tilewright.verify.numerics import compare

TYPES = {"bf16": BF16, "f16": numpy.float16}
F8, E2M1 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn
# The floats widen in another way for each type. The expert layer takes one format of each width.
PRODUCTS = [("f8_block128", "bf16"), ("f8_rowwise", "f16"), ("mxfp4", "bf16"), ("mxfp4", "f16")]
LAYERS = [("w4a16_g128", "bf16"), ("w8a16", "f16"), ("f8_block128", "bf16")]


def entries(**more):
    pairs = zip(OPS, (PRODUCTS, LAYERS), strict=True)
    return [{"op": op, "format": f, "dtype": d, **more} for op, kinds in pairs for f, d in kinds]


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    return build(tmp_path_factory.mktemp("packed"), entries(preset="minimal"), EMULATED).directory


@pytest.fixture(scope="module", params=[*EMULATED, "gpu"])
def library(request, tmp_path_factory):
    if request.param != "gpu":
        return tilewright.load(request.getfixturevalue("emulated"), target=request.param)
    return build(tmp_path_factory.mktemp("packed"), entries(), [gpu_target()])


def checkpoint(random, format, dtype, experts, n, k):
    """The arguments of pack_weight, and the weights that they stand for."""
    depth = {"f8_rowwise": k, "w8a16": k, "mxfp4": 32}.get(format, 128)
    height = 128 if format == "f8_block128" else 1
    shape, zeros = (experts, -(-n // height), -(-k // depth)), None

    def spread(each):
        return each.astype("f8").repeat(height, 1).repeat(depth, 2)[:, :n, :k]

    codes = random.integers(0, 256, (experts, n, k), "u1")
    if format.startswith("f8"):
        data = numpy.where(codes % 128 == 127, 0, codes).view(F8)
        values, scales = data.astype("f8"), random.uniform(1e-3, 2e-3, shape).astype("f4")
    elif format == "w8a16":
        data = codes.view("i1")
        values, scales = data.astype("f8"), random.uniform(1e-3, 2e-3, shape).astype(TYPES[dtype])
    else:
        codes %= 16
        data = codes[..., ::2] | codes[..., 1::2] << 4
        if format == "mxfp4":
            scales = random.integers(120, 125, shape, "u1")
            return (data, scales), codes.view(E2M1).astype("f8") * 2 ** (spread(scales) - 127)
        zeros = random.integers(0, 16, shape, "u1")
        values, scales = (
            codes - spread(zeros),
            random.uniform(0.01, 0.03, shape).astype(TYPES[dtype]),
        )
    return (data, scales, *[zeros] * (zeros is not None)), values * spread(scales)


class Indexable:
    """The ops index a packed weight's data, which a guarded array cannot do by itself."""

    def __init__(self, guarded):
        self._guarded = guarded

    def __getitem__(self, index):
        return self._guarded.arena.put(self._guarded.get()[index])


def results(library, op, format, dtype, x, checkpoints, *others):
    """Of each instance that accepts the problem."""
    found = []
    with Arena(library, library.instances()[0].target) as arena:
        weights = [library.pack_weight(format, *map(arena.put, each)) for each in checkpoints]
        weights = [replace(each, data=Indexable(each.data)) for each in weights]
        arguments = [arena.put(x), *weights, *map(arena.put, others)]
        for instance in library.instances(op=op, format=format, dtype=dtype):
            try:
                found.append(library.op(op)(*arguments, instance=instance).get())
            except Unsupported:
                assert instance.family.endswith("wgmma")
        arena.check_guards()
    assert found
    return found


def assert_near(found, expected):
    for result in found:
        compare(result, expected["value"], expected["error"], dtype_named(result.dtype.name))


@pytest.mark.parametrize(("n", "k"), [(200, 288), (67, 34)])
@pytest.mark.parametrize(("format", "dtype"), PRODUCTS)
def test_a_packed_product_is_that_of_the_dequantised_weights(library, format, dtype, n, k):
    random = numpy.random.default_rng(n)
    tensors, weights = checkpoint(random, format, dtype, 5, n, k)
    x, ends = (
        random.standard_normal((160, k)).astype(TYPES[dtype]),
        numpy.array([1, 1, 26, 66, 157], "i4"),
    )
    expected = dense_reference("grouped_gemm", x.astype("f8"), weights.transpose(0, 2, 1), ends)
    assert_near(results(library, "grouped_gemm", format, dtype, x, [tensors], ends), expected)


@pytest.mark.parametrize(("format", "dtype"), PRODUCTS[:2])
def test_every_f8_code_widens_to_its_value(library, format, dtype):
    data = numpy.zeros((1, 256, 8), "u1")
    data[0, :, 3] = range(256)
    scales = numpy.ones((1, 2 if format == "f8_block128" else 256, 1), "f4")
    x, ends = numpy.ones((1, 8), TYPES[dtype]), numpy.ones(1, "i4")
    for y in results(library, "grouped_gemm", format, dtype, x, [(data.view(F8), scales)], ends):
        assert_array_equal(y.astype("f4"), data[..., 3].view(F8).astype("f4"))


@pytest.mark.parametrize("intermediate", [192, 74])
@pytest.mark.parametrize(("format", "dtype"), LAYERS)
def test_a_packed_layer_is_that_of_the_dequantised_weights(library, format, dtype, intermediate):
    random = numpy.random.default_rng(intermediate)
    first, gate_up = checkpoint(random, format, dtype, 3, 2 * intermediate, 136)
    second, down = checkpoint(random, format, dtype, 3, 136, intermediate)
    x = random.standard_normal((30, 136)).astype(TYPES[dtype])
    ids, shares = random.integers(-1, 4, (30, 3), "i4"), random.random((30, 3), "f4")
    expected = dense_reference("moe", x.astype("f8"), gate_up, down, ids, shares, dtype=x.dtype)
    assert_near(results(library, "moe", format, dtype, x, [first, second], ids, shares), expected)


def test_weights_that_do_not_fit_the_call_are_refused_with_the_reason(emulated):
    cdna, rdna = (tilewright.load(emulated, target=target) for target in EMULATED)
    random = numpy.random.default_rng(0)
    x, ends = numpy.ones((4, 32), BF16), numpy.array([1, 4], "i4")
    tensors = checkpoint(random, "f8_block128", "bf16", 2, 64, 32)[0]
    weight = cdna.pack_weight("f8_block128", *tensors)
    with pytest.raises(InvalidProblem, match="packed for emu-gfx942"):
        rdna.grouped_gemm(x, weight, ends)
    with pytest.raises(InvalidProblem, match=r"must be \[\.\.\., 32\]"):
        cdna.grouped_gemm(x[:, :8], weight, ends)
    with pytest.raises(InvalidProblem, match=r"must be \[E, N, K\]"):
        cdna.grouped_gemm(x, weight[0], ends)
    with pytest.raises(InvalidProblem, match="one format, not f8_block128 and dense"):
        cdna.moe(x, weight, numpy.ones((2, 32, 32), BF16), ends, ends)
    with pytest.raises(Unsupported, match="op: grouped_gemm, dtype: f16, format: f8_block128"):
        cdna.grouped_gemm(x.astype("f2"), weight, ends)

    # As from C, where the caller passes the double that the weights start with.
    stamp = weight.data[0, :8].view("f8")[0]
    arguments = (x, weight.data[:, None], ends, 64, "f8_block128", stamp)
    assert_array_equal(
        cdna.declared_op("grouped_gemm")(*arguments), cdna.grouped_gemm(x, weight, ends)
    )
    with pytest.raises(Unsupported, match="pack them again"):
        rdna.declared_op("grouped_gemm")(*arguments)


def test_every_packed_instance_passes_the_first_case_of_check(library):
    for instance in library.instances(op=OPS):
        next(declared_cases(library, instance)).run(library, instance)
