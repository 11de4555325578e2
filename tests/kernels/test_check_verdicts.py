"""What `check` counts as right, and when it fails without a wrong value."""

import numpy
import pytest
from tilewright.ops.gemm.reference import longest_random_k, product_bound

from kernel_support import build_for, target_named, tiled
from support import cli
from tilewright import Unsupported
from tilewright.dtypes import DTYPES
from tilewright.run.arrays import numpy_dtype
from tilewright.verify.guarded import Mismatch
from tilewright.verify.numerics import compare, sample
from tilewright.verify.runner import check_instance


@pytest.mark.parametrize(
    ("name", "out"),
    [
        *((name, name) for name in ("f16", "bf16", "f32", "f64")),
        *(("tf32", "f32"), ("f8_ocp", "bf16"), ("bf8_fnuz", "f16"), ("i8", "i32")),
    ],
)
def test_the_bound_shows_a_dropped_element_at_the_longest_k(name, out):
    dtype, out_dtype = DTYPES[name], DTYPES[out]
    random, k = numpy.random.default_rng(0), longest_random_k(dtype) + 16
    a, b = (sample(random, shape, dtype, False).astype(float) for shape in ((16, k), (k, 16)))
    bound = product_bound(a, b, dtype, inexact=dtype.bytes < 4)
    assert bound.max() < 0.25 <= abs(a).min() * abs(b).min()
    compare((a @ b).astype(numpy_dtype(out_dtype)), a @ b, bound, out_dtype)
    with pytest.raises(Mismatch):
        compare((a[:, 1:] @ b[1:]).astype(numpy_dtype(out_dtype)), a @ b, bound, out_dtype)


@pytest.mark.parametrize(
    ("got", "reference"),
    [(1, numpy.inf), (-numpy.inf, numpy.inf), (numpy.inf, 1), (numpy.nan, 1), (1, numpy.nan)],
)
def test_special_values_must_match(got, reference):
    expected = numpy.float64([reference])
    compare(numpy.float32([reference]), expected, abs(expected) * 1e-6, DTYPES["f32"])
    with pytest.raises(Mismatch):
        compare(numpy.float32([got]), expected, abs(expected) * 1e-6, DTYPES["f32"])


def test_only_a_value_too_large_for_its_type_may_overflow():
    infinity, bound = numpy.float16([numpy.inf]), numpy.ones(1)
    compare(infinity, numpy.float64([70000]), bound, DTYPES["f16"])
    for reference in (65000, -70000):
        with pytest.raises(Mismatch):
            compare(infinity, numpy.float64([reference]), bound, DTYPES["f16"])


def test_check_fails_when_nothing_ran(tmp_path_factory):
    target = target_named("gfx908")
    library = build_for(target, tmp_path_factory, [tiled(target)])
    result = cli("check", library.directory, ok=False)
    assert "0 passed, 0 failed, 1 could not run here" in result.stdout
    assert "nothing ran" in result.stderr


def test_check_fails_an_instance_that_accepts_nothing(tmp_path_factory, monkeypatch):
    def refuse(*_):
        raise Unsupported("a requirement that nothing meets")

    target = target_named("emu-gfx942")
    library = build_for(target, tmp_path_factory, [tiled(target)])
    monkeypatch.setattr(library.runtime, "workspace_bytes", refuse)
    report = check_instance(library, library.instances()[0])
    assert (report.status, report.detail) == ("failed", "it accepted none of the cases")
    assert report.refused > 0
