"""Checkpoints in each format, and their values by the formats' definitions alone."""

import ml_dtypes
import numpy

FORMATS = ["f8_block128", "f8_rowwise", "w8a16", "w4a16_g128", "mxfp4"]
F8 = FORMATS[:2]
TYPES = {"f16": numpy.float16, "bf16": ml_dtypes.bfloat16}
E4M3 = ml_dtypes.float8_e4m3fn
E2M1 = numpy.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
SKINNY = {"tile_m": 16, "tile_n": 32, "waves_n": 2, "waves_k": 4}


def checkpoint(random, format, n, k, dtype):
    """The arguments of pack_weight after the format."""
    steps = -(-k // 128)
    if format in F8:
        shape = (-(-n // 128), steps) if format == "f8_block128" else (n,)
        data = random.normal(0, 60, (n, k)).astype(E4M3)
        return data, random.uniform(0.001, 0.01, shape).astype("f4")
    if format == "w8a16":
        scales = random.uniform(0.001, 0.01, n).astype(TYPES[dtype])
        return random.integers(-128, 128, (n, k), "i1"), scales
    data = random.integers(0, 256, (n, k // 2), "u1")
    if format == "mxfp4":
        return data, random.integers(120, 127, (n, -(-k // 32)), "u1")
    scales = random.uniform(0.01, 0.1, (n, steps)).astype(TYPES[dtype])
    return data, scales, random.integers(0, 17, (n, steps), "u1")


def spread(scales, shape, rows, columns):
    return scales.astype("f8").repeat(rows, 0).repeat(columns, 1)[: shape[0], : shape[1]]


def dequantised(format, data, scales, zeros=None):
    if format == "f8_block128":
        return data.astype("f8") * spread(scales, data.shape, 128, 128)
    if format in ("f8_rowwise", "w8a16"):
        return data.astype("f8") * scales.astype("f8")[:, None]
    nibbles = numpy.stack([data & 15, data >> 4], -1).reshape(len(data), -1)
    if format == "mxfp4":
        powers = numpy.where(scales == 255, numpy.nan, 2.0 ** (scales.astype("i4") - 127))
        return E2M1[nibbles] * spread(powers, nibbles.shape, 1, 32)
    zero = 8.0 if zeros is None else spread(zeros, nibbles.shape, 1, 128)
    return (nibbles - zero) * spread(scales, nibbles.shape, 1, 128)


def activations(codes, scales):
    """What quantize's result stands for."""
    depth = 128 if scales.shape[1] > 1 else codes.shape[1]
    return codes.astype("f8") * spread(scales, codes.shape, 1, depth)


def every_code(format, dtype):
    """A checkpoint of 32 columns that holds each code, each zero point and each E8M0 scale."""
    codes = numpy.arange(256, dtype="u1")
    if format in ("f8_block128", "f8_rowwise", "w8a16"):
        # One code in a row, since a NaN spreads over its row's results.
        data = numpy.zeros((256, 32), "u1")
        data[codes, codes % 32] = codes
        if format == "w8a16":
            return data.view("i1"), numpy.ones(256, TYPES[dtype])
        return data.view(E4M3), numpy.ones((2, 1) if format == "f8_block128" else 256, "f4")
    data = numpy.resize(codes, (256, 16)) * numpy.uint8(17) + codes[:, None]
    if format == "mxfp4":
        return data, codes[:, None]
    return data, numpy.ones((256, 1), TYPES[dtype]), codes[:, None]


def assert_decoded(y, format, tensors, dtype):
    """`y` is the product of the identity and every_code()."""
    with numpy.errstate(over="ignore"):
        wanted = dequantised(format, *tensors).T.astype(TYPES[dtype]).astype("f8")
    wanted[:, numpy.isnan(wanted).any(0)] = numpy.nan
    # Where bf16 cannot hold a weight, the identity's zeros meet an infinity.
    overflows = numpy.isinf(wanted).any(0) & (dtype == "bf16")
    assert not numpy.isfinite(y.astype("f8")[:, overflows]).all(0).any()
    numpy.testing.assert_array_equal(y.astype("f8")[:, ~overflows], wanted[:, ~overflows])
