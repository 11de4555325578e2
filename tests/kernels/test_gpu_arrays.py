"""PyTorch, CuPy and other DLPack arrays on a real card."""

import ctypes

import numpy
import pytest
from tilewright.ops.gemm.frontend import GemmOptions, gemm_problems
from tilewright.ops.gemm.reference import GemmCase

from kernel_support import build_for, target_named
from support import Foreign
from tilewright import InvalidProblem, Unsupported

RANDOM = numpy.random.default_rng(0)
# K is long enough to be split, which takes a workspace and a second launch.
A = RANDOM.integers(-1, 2, (72, 2048)).astype(numpy.float16)
B = RANDOM.integers(-1, 2, (40, 2048)).astype(numpy.float16)
PRODUCT = A.astype(float) @ B.astype(float).T


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    entries = [
        {"op": "gemm", "dtype": "f16", "layout": "rcr"},
        {"op": "gemm", "dtype": "bf16", "layout": "rcr", "preset": "minimal"},
        {"op": "reduce", "dtype": "f16", "reduction": ["sum", "argmax"]},
    ]
    return build_for(target_named("gpu"), tmp_path_factory, entries)


@pytest.fixture
def torch(library):
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(library):
    return pytest.importorskip("cupy")


def assert_equal(array, expected):
    on_host = array.cpu() if hasattr(array, "cpu") else array.get()
    numpy.testing.assert_array_equal(numpy.asarray(on_host), expected)


def test_gpu_a_sum_of_millions_of_terms_keeps_its_digits(library, torch):
    """The tiles alone fill the card, so only the limit on its length splits this sum."""
    torch.manual_seed(0)
    rows, k, step = 2048, 2**23, 64
    noises = torch.randn((2, k + rows * step), dtype=torch.float16, device="cuda")
    a, b = (noise.as_strided((rows, k), (step, 1)) for noise in noises)  # rows overlap
    exact = a[::128].double() @ b[::128].double().T
    error = library.gemm(a, b.T)[::128, ::128] - exact
    assert error.norm() < 2e-3 * exact.norm()


def test_gpu_torch_results_and_out(library, torch):
    a, b = torch.tensor(A).cuda(), torch.tensor(B).cuda()
    assert_equal(library.gemm(a, b.T), PRODUCT)
    assert_equal(library.reduce(a, 1), A.astype(float).sum(1))
    assert_equal(library.reduce(a, 0, "argmax"), A.argmax(0))
    in_bf16 = library.gemm(a.bfloat16(), b.bfloat16().T)
    assert torch.equal(in_bf16.cpu(), torch.tensor(PRODUCT).bfloat16())

    canvas = torch.full((72, 64), 7.0, dtype=torch.float16, device="cuda")
    window = canvas[:, 8:48]
    assert library.gemm(a, b.T, out=window, beta=1) is window
    assert_equal(canvas, numpy.pad(PRODUCT, ((0, 0), (8, 16))) + 7)


def test_gpu_torch_work_is_ordered_on_the_current_stream(library, torch):
    late, b = torch.tensor(A).cuda(), torch.tensor(B).cuda()
    a = torch.zeros_like(late)
    library.gemm(a, b.T, splits=4)  # loading a module may wait for the device
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # on any other stream, the product would see zeros
        a.copy_(late)
        product = library.gemm(a, b.T, splits=4)
    torch.cuda.synchronize()
    assert_equal(product, PRODUCT)


def test_gpu_torch_graphs_replay_with_new_data(library, torch):
    b = torch.tensor(B).cuda()
    a = torch.zeros(A.shape, dtype=torch.float16, device="cuda")
    library.reduce(library.gemm(a, b.T, splits=4), 1, "argmax")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        product = library.gemm(a, b.T, splits=4)
        best = library.reduce(product, 1, "argmax")
    for sign in (1, -1):
        a.copy_(torch.tensor(sign * A))
        graph.replay()
        assert_equal(product, sign * PRODUCT)
        assert_equal(best, (sign * PRODUCT).argmax(1))


def test_gpu_scratch_from_the_streams_pool_serves_streams_and_graphs(library, torch):
    runtime, b = library.runtime, torch.tensor(B).cuda()
    instance = library.instances(op="gemm", dtype="f16")[0]
    number = library.number_of(instance)
    views = GemmCase(72, 40, 2048).views("rcr", *library.dtypes_of(instance))
    split = next(gemm_problems([*views, None, None, None], GemmOptions(splits=4)))
    runtime.prepare(number)

    def product_of(a):
        c, scratch = a.new_empty(PRODUCT.shape), ctypes.c_void_p()
        problem = split.at([a.data_ptr(), b.data_ptr(), c.data_ptr(), 0, 0, 0])
        size = runtime.workspace_bytes(number, problem)
        stream = torch.cuda.current_stream().cuda_stream
        assert runtime._table.allocate_async(0, size, stream, scratch) == 0
        runtime.run(number, problem, scratch.value, size, stream)
        assert runtime._table.release_async(0, scratch, stream) == 0
        return c

    inputs = {sign: torch.tensor(sign * A).cuda() for sign in (1, -1)}
    streams, products = {sign: torch.cuda.Stream() for sign in inputs}, []
    torch.cuda.synchronize()
    for sign in (1, -1) * 50:
        with torch.cuda.stream(streams[sign]):
            products.append((sign, product_of(inputs[sign])))
    torch.cuda.synchronize()
    for sign, product in products:
        assert_equal(product, sign * PRODUCT)

    graph, a = torch.cuda.CUDAGraph(), torch.zeros_like(inputs[1])
    with torch.cuda.graph(graph):
        product = product_of(a)
    for sign, values in inputs.items():
        a.copy_(values)
        graph.replay()
        assert_equal(product, sign * PRODUCT)


def test_gpu_torch_tensors_in_the_wrong_place(library, torch):
    a, b = torch.tensor(A), torch.tensor(B)
    with pytest.raises(InvalidProblem, match="different devices"):
        library.gemm(a.cuda(), b.T)
    with pytest.raises(Unsupported, match="on the CPU"):
        library.gemm(a, b.T)


def test_gpu_cupy_results_and_out(library, cupy):
    a, b = cupy.asarray(A), cupy.asarray(B)
    assert_equal(library.gemm(a, b.T), PRODUCT)
    assert_equal(library.reduce(a[::-1], 1), A[::-1].astype(float).sum(1))
    out = cupy.ones(PRODUCT.shape, cupy.float16)
    assert library.gemm(a, b.T, out=out, beta=2) is out
    assert_equal(out, PRODUCT + 2)


def test_gpu_cupy_graphs_capture_the_current_stream(library, cupy):
    a, b = cupy.zeros(A.shape, cupy.float16), cupy.asarray(B)
    out = library.gemm(a, b.T, splits=1)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        library.gemm(a, b.T, out=out, splits=1)
        graph = stream.end_capture()
        a.set(A)
        graph.launch(stream)
        stream.synchronize()
    assert_equal(out, PRODUCT)


def test_gpu_other_dlpack_arrays(library, torch):
    a, b = torch.tensor(A).cuda(), torch.tensor(B).cuda()
    assert_equal(library.gemm(Foreign(a), Foreign(b.T), splits=4), PRODUCT)
