"""Runs `attention` between guard bytes, and compares it with the float64 reference."""

import ml_dtypes
import numpy
from tilewright.ops.attention.reference import attention as reference

from tilewright.run.arrays import dtype_named
from tilewright.verify.guarded import Arena
from tilewright.verify.numerics import compare

TYPES = {"f16": numpy.dtype("f2"), "bf16": numpy.dtype(ml_dtypes.bfloat16)}


def random_qkv(random, dtype, seq_q, seq_k, heads=1, kv_heads=1, batch=1, dim=16, dim_v=None):
    shapes = [(heads, seq_q, dim), (kv_heads, seq_k, dim), (kv_heads, seq_k, dim_v or dim)]
    return {
        name: random.normal(size=(batch, *shape)).astype(TYPES[dtype])
        for name, shape in zip("qkv", shapes, strict=True)
    }


def run(library, instance, arguments, place=lambda arena, name, values: arena.put(values)):
    """Gives o and lse."""
    with Arena(library, instance.target) as arena:
        placed = {
            name: place(arena, name, value) if isinstance(value, numpy.ndarray) else value
            for name, value in arguments.items()
        }
        results = library.attention(**placed, return_lse=True, instance=instance)
        arena.check_guards()
        return [each.get() for each in results]


def expected_for(arguments):
    wide = {
        name: value.astype(int if name.startswith("starts") else float)
        if isinstance(value, numpy.ndarray)
        else value
        for name, value in arguments.items()
        if value is not None
    }
    if "bias" in wide:
        wide["bias"] = numpy.broadcast_to(wide["bias"], (*wide["q"].shape[:3], wide["k"].shape[2]))
    return reference(**wide, dtype=arguments["q"].dtype, return_lse=1)


def assert_right(results, arguments):
    assert_agrees(results, expected_for(arguments))


def assert_agrees(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == wanted["value"].shape
        assert not numpy.isnan(wanted["value"]).any()
        compare(got, wanted["value"], wanted["error"], dtype_named(got.dtype.name))
