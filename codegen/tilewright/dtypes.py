"""Element types, in the order of tw_dtype."""

from typing import NamedTuple

from tilewright.c_interface import enumerators


class Dtype(NamedTuple):
    name: str
    code: int
    bytes: int
    array_name: str  # in NumPy (with ml_dtypes) and in PyTorch


_ARRAY_NAMES = {
    **{"f64": "float64", "f32": "float32", "tf32": "float32", "f16": "float16", "bf16": "bfloat16"},
    **{"f8_ocp": "float8_e4m3fn", "bf8_ocp": "float8_e5m2"},
    **{"f8_fnuz": "float8_e4m3fnuz", "bf8_fnuz": "float8_e5m2fnuz"},
    **{"i8": "int8", "i32": "int32", "i64": "int64", "u8": "uint8"},
}
DTYPES = {
    name: Dtype(name, code, int(name.partition("_")[0].lstrip("btfiu")) // 8, _ARRAY_NAMES[name])
    for code, name in enumerate(enumerators("tw_dtype"))
}
BY_ARRAY_NAME = {dtype.array_name: dtype for dtype in DTYPES.values() if dtype.name != "tf32"}

# Specs say f8 and bf8. The target decides the encoding.
EIGHT_BIT_FLOATS = ("f8", "bf8")
SIZES = {name: dtype.bytes for name, dtype in DTYPES.items() if "_" not in name}
SIZES |= dict.fromkeys(EIGHT_BIT_FLOATS, 1)


def stored_as(name: str, fp8_encoding: str) -> Dtype:
    return DTYPES[f"{name}_{fp8_encoding}" if name in EIGHT_BIT_FLOATS else name]
