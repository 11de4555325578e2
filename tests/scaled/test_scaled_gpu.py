"""Every default instance on a GPU, against `check`, every code and PyTorch."""

import numpy
import pytest

from kernel_support import assert_passes_check
from scaled_support import F8, FORMATS, TYPES, assert_decoded, checkpoint, dequantised, every_code
from support import build, gpu_target
from tilewright.verify.guarded import Arena


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    entries = [{"op": "scaled_gemm", "dtype": ["bf16", "f16"]}]
    return build(tmp_path_factory.mktemp("scaled"), entries, [gpu_target()])


def test_default_instances_pass_check_on_a_gpu(library):
    assert_passes_check(library)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("format", FORMATS)
def test_every_instance_decodes_every_code_on_a_gpu(library, format, dtype):
    tensors, identity = every_code(format, dtype), numpy.eye(32, dtype=TYPES[dtype])
    with Arena(library, library.targets[0]) as arena:
        given = [each.reshape(len(each), -1) for each in tensors]
        weight, x = library.pack_weight(format, *map(arena.put, given)), arena.put(identity)
        if format in F8:
            codes = identity.astype(library.quantize(x, format)[0].get().dtype)
            x = arena.put(codes), arena.put(numpy.ones((32, 1), "f4"))
        for instance in library.instances(op="scaled_gemm", format=format, dtype=dtype):
            y = library.scaled_gemm(x, weight, out_dtype=dtype, instance=instance)
            assert_decoded(y.get(), format, tensors, dtype)


@pytest.mark.parametrize("m", [3, 1100])
@pytest.mark.parametrize("format", FORMATS)
def test_every_instance_agrees_with_pytorch_and_repeats_on_a_gpu(library, format, m):
    """The larger size gives each resident block several tiles."""
    torch = pytest.importorskip("torch")
    n, k = 4360, 1168
    tensors = checkpoint(numpy.random.default_rng(m), format, n, k, "bf16")

    def on_device(array):
        return torch.from_numpy(array.view("u1")).cuda().view(getattr(torch, array.dtype.name))

    weight = library.pack_weight(format, *map(on_device, tensors))
    x, bias = (torch.randn(shape, device="cuda").bfloat16() for shape in ((m, k), (n,)))
    rows = x.double()
    if format in F8:
        codes, scales = library.quantize(x, format)
        rows = (
            codes.double()
            * scales.repeat_interleave(-(-k // 128 // scales.shape[1]) * 128, 1)[:, :k]
        )
        assert (rows - x).norm() < 0.03 * x.double().norm()
    wanted = rows @ torch.from_numpy(dequantised(format, *tensors)).cuda().T + bias
    for instance in library.instances(op="scaled_gemm", format=format, dtype="bf16"):
        y, again = (library.scaled_gemm(x, weight, bias, instance=instance) for _ in range(2))
        allowed = 2**-8 * wanted.abs() + 2**-6 * wanted.std()
        assert ((y - wanted).abs() <= allowed).all() and torch.equal(y, again), instance.id
