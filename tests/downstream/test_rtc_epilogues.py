"""A spec's epilogue under hiprtc and NVRTC."""

import pytest

from downstream_support import need_run_time_compiler
from support import cli, write_spec

EPILOGUE = {
    "inputs": {"r": "row", "c": {"kind": "column", "dtype": "f32"}, "m": "matrix", "s": "scalar"},
    "result": "min(log(tanh(x * c)), s, inf) if r > 0 else to_bf8(sqrt(abs(x + m)))",
}
FAMILIES = {
    "gfx942": {"family": "gemm_mma", "preset": "minimal"},
    "sm_90a": {"family": "gemm_wgmma", "tile_m": 64, "tile_n": 64, "min_blocks": 1},
}


@pytest.mark.parametrize("target", FAMILIES)
def test_the_vendors_compilers_take_an_epilogue(tmp_path, target):
    environment = need_run_time_compiler(target)
    entry = {"dtype": "f16", "layout": "rcc", "epilogue": "own", "out_dtype": "f8"}
    spec = write_spec(tmp_path, [FAMILIES[target] | entry], [target], epilogues={"own": EPILOGUE})
    cli("rtc", spec, "-o", tmp_path / "code", env=environment)
    (image,) = (tmp_path / "code").iterdir()
    assert image.read_bytes().startswith(b"\x7fELF") and "_epilogue_own_" in image.name
