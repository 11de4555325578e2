"""sm_89's f8 instruction keeps 13 bits of a running sum, so no long sum may stay in it."""

import re
import subprocess

import ml_dtypes
import numpy
import pytest

from kernel_support import build_for, has_matrix_unit, target_named, tiled
from support import cli, need_compiler, write_spec
from tilewright import paths
from tilewright.building.toolchain import find_nvcc
from tilewright.verify.guarded import Arena


@pytest.mark.parametrize(("dtype", "promoted"), [("f8", True), ("bf8", True), ("f16", False)])
def test_on_sm_89_an_f8_instruction_hands_its_sums_to_f32_adds(dtype, promoted, tmp_path):
    need_compiler("sm_89")
    spec = write_spec(tmp_path, [tiled(target_named("sm_89"), dtype, epilogue="none")], ["sm_89"])
    cli("generate", spec, "-o", tmp_path / "out")
    (source,) = tmp_path.glob("out/src/kernels/sm_89/gemm_mma*.hpp")
    command = [find_nvcc("sm_89"), "-x", "cu", "-std=c++17", "-arch=sm_89", *paths.INCLUDE_OPTIONS]
    subprocess.run([*command, "-ptx", source, "-o", tmp_path / "gemm.ptx"], check=True)
    ptx = (tmp_path / "gemm.ptx").read_text()
    sums = ", ".join(re.findall(r"mma\.sync\S+ \{(.*?)\}", ptx)).split(", ")
    added = set(", ".join(re.findall(r"add\.f32\s+%\w+, (.*);", ptx)).split(", "))
    assert len(sums) >= 32
    assert (len(set(sums)) == len(sums) and added >= set(sums)) == promoted


def test_on_a_gpu_small_f8_products_count_beside_a_large_sum(tmp_path_factory):
    target = target_named("gpu")
    if not has_matrix_unit(target, "f8"):
        pytest.skip("needs a GPU with f8 instructions")
    library = build_for(target, tmp_path_factory, [tiled(target, "f8", out_dtype="f32")])
    a = numpy.ones((64, 4096))
    a[:, :32] = 64
    with Arena(library, target.name) as arena:
        fnuz = target.fp8 == "fnuz"
        a = a.astype(ml_dtypes.float8_e4m3fnuz if fnuz else ml_dtypes.float8_e4m3fn)
        product = library.gemm(arena.put(a), arena.put(a.T, (1, 4096)), out_dtype="f32", splits=1)
        assert (product.get() == 32 * 64 * 64 + 4064).all()
