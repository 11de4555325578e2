"""`launch` with kernels that run. tests/runtime/test_hip_launch.py has its calls to the driver."""

import numpy
import pytest
from numpy.testing import assert_array_equal
from tilewright.ops.gemm.frontend import GemmOptions, gemm_problems

import tilewright
from tilewright import InvalidProblem
from tilewright.run.abi import Call, Timing
from tilewright.verify.guarded import Arena

pytestmark = pytest.mark.parametrize("folder", ["emulated", "gpu"], indirect=True)
A, B = numpy.random.default_rng(0).integers(-1, 2, (2, 16, 16)).astype(numpy.float16)


@pytest.fixture
def library(folder):
    return tilewright.load(folder)


@pytest.fixture
def arena(library):
    with Arena(library, library.targets[0]) as arena:
        yield arena


def output(arena):
    zeros = arena.put(numpy.zeros_like(A))
    zeros.read_only = False
    return zeros


def product(library, *arrays, beta=0.0):
    views = [*(array.view for array in arrays), None, None, None]
    problem = next(gemm_problems(views, GemmOptions(beta=beta)))
    packed = problem.at([*(array.memory + array.start for array in arrays), 0, 0, 0])
    return Call(library.runtime.select(0, packed, 1)[0], packed, 0, 0)


@pytest.mark.parametrize("timer", ["none", "gpu", "cpu"])
@pytest.mark.parametrize("rotation_bytes", [0, 3000, 1 << 30])
def test_each_pass_runs_once_on_the_same_values(library, arena, timer, rotation_bytes):
    # A runs backwards from an odd address, which its copies must too.
    a, b, c = arena.put(A, (-20, 1), shift=1), arena.put(B, (1, 16)), output(arena)
    call = product(library, a, b, c, beta=1.0)
    time = library.runtime.launch([call], Timing(timer, 2, 5, rotation_bytes))
    assert (time > 0) == (timer != "none")
    assert_array_equal(c.get(), 7 * (A @ B))
    arena.check_guards()


def test_calls_run_in_order(library, arena):
    a, b, c, d = arena.put(A), arena.put(B, (1, 16)), output(arena), output(arena)
    library.runtime.launch([product(library, a, b, c), product(library, c, b, d)], Timing())
    assert_array_equal(d.get(), A @ B @ B)


def test_an_ill_formed_sequence_is_refused(library, arena):
    a, b, c = arena.put(A), arena.put(B, (1, 16)), output(arena)
    call = product(library, a, b, c)
    for calls, timing in [([], Timing()), ([call], Timing(repeats=0)), ([call], Timing(warmup=-1))]:
        with pytest.raises(InvalidProblem, match="a sequence needs"):
            library.runtime.launch(calls, timing)
    address = (a.memory + a.start).to_bytes(8, "little")
    without_a = call._replace(problem=call.problem.replace(address, bytes(8)))
    with pytest.raises(InvalidProblem, match="null"):
        library.runtime.launch([without_a], Timing(repeats=2, rotation_bytes=1 << 20))
    assert not c.get().any()
