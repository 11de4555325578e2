"""What the tests of the grouped ops share."""

import ml_dtypes
from tilewright.ops.grouped import reference

BF16 = ml_dtypes.bfloat16
EMULATED = ("emu-gfx942", "emu-gfx1100")
OPS = ("grouped_gemm", "moe")


def dense_reference(op, *arrays, dtype=BF16):
    length = arrays[2 if op == "moe" else 1].shape[2]
    return getattr(reference, op)(*arrays, length, format="dense", dtype=dtype, target=None)
