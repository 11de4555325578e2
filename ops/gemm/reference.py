"""GEMM's reference, its error bound, and the cases that `check` runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy

from tilewright.dtypes import DTYPES, Dtype, stored_as
from tilewright.errors import Unsupported
from tilewright.run.arrays import Shape, View
from tilewright.run.epilogue import with_usual_inputs
from tilewright.run.library import Instance, Library
from tilewright.verify.epilogue import LAYOUTS, EpilogueCase
from tilewright.verify.formula import gelu
from tilewright.verify.guarded import Arena, GuardedArray
from tilewright.verify.numerics import (
    Reals,
    adds_inexactly,
    integer_drift,
    product_error,
    sample,
)

from .frontend import GemmOptions, gemm_problems

ACTIVATE: dict[str | None, Callable[[Reals], Any]] = {
    None: lambda x: x,
    "relu": lambda x: numpy.maximum(x, 0),
    "gelu": gelu,
    "silu": lambda x: x * (1 + numpy.tanh(x / 2)) / 2,
}
_FUSIONS = ("none", "linear", "bias", "scale")


def product_bound(a: Reals, b: Reals, dtype: Dtype, inexact: bool = False) -> Reals:
    """How far a computed a @ b may lie from the true one, in any order of summation."""
    return numpy.asarray(product_error(a.shape[-1], dtype, inexact) * (abs(a) @ abs(b)))


def longest_random_k(dtype: Dtype) -> int:
    """Up to here, and a little beyond, the bound stays under 1/4: the smallest sampled product."""
    return 96 if dtype.name == "tf32" else 1024


@dataclass(frozen=True)
class GemmCase:
    m: int
    n: int
    k: int
    exact: bool = True  # small integers, whose sums have no rounding
    batch: int = 1
    padding: int = 0  # elements between lines
    splits: int = 0
    fusion: str = "none"
    activation: str | None = None
    shift: int = 0  # elements between an aligned address and each matrix
    accumulate: bool = False  # beta is 1, which atomic instances treat apart
    overwrites: bool = False  # beta is 0 whatever else is fused
    inputs: str = "usual"  # how those of a spec's epilogue lie
    scales: tuple[str, str] = ("vector", "vector")  # or one, batched or one for each matrix

    def views(
        self, layout: str, dtype: Dtype, out_dtype: Dtype, b_dtype: object = None
    ) -> list[View]:
        """`b_dtype` is the axis's value."""
        name, _, encoding = dtype.name.partition("_")
        of_b = stored_as(str(b_dtype or name), encoding) if encoding else dtype
        shapes = [(self.m, self.k), (self.k, self.n), (self.m, self.n)]
        views = []
        for (rows, columns), order, kind in zip(
            shapes, layout, (dtype, of_b, out_dtype), strict=True
        ):
            lines, length = (rows, columns) if order == "r" else (columns, rows)
            pitch = max(length, 1) + self.padding
            strides: Shape = (pitch, 1) if order == "r" else (1, pitch)
            views.append(View((self.batch, rows, columns), (max(lines, 1) * pitch, *strides), kind))
        return views

    def _scale_shape(self, form: str, vector: Shape) -> Shape:
        batch = (self.batch,) if form in ("batched", "one for each") else ()
        return (*batch, *(vector if form in ("vector", "batched") else (1, 1)))

    def run(self, library: Library, instance: Instance, seed: int = 0) -> None:
        random = numpy.random.default_rng(seed)
        dtype, out_dtype = library.dtypes_of(instance)
        views = self.views(
            str(instance.params["layout"]), dtype, out_dtype, instance.params.get("b_dtype")
        )
        a, b, c = (sample(random, view.shape, view.dtype, self.exact) for view in views)
        level = _FUSIONS.index(self.fusion)
        alpha, beta = (0.125, -0.5) if level >= 1 else (1.0, float(self.accumulate))
        beta *= not self.overwrites
        extras = {}
        if level >= 2:
            extras["bias"] = sample(random, (self.n,), out_dtype, self.exact)
        if level >= 3:
            rows, columns = map(self._scale_shape, self.scales, ((self.m, 1), (1, self.n)))
            extras["row_scale"] = sample(random, rows, DTYPES["f32"], False) / 8
            extras["column_scale"] = sample(random, columns, DTYPES["f32"], False)

        left, right, old = a, b, c
        a, b, c = (array.astype(numpy.float64) for array in (a, b, c))
        wide: dict[str, Any] = {name: array.astype(numpy.float64) for name, array in extras.items()}
        scale = alpha * wide.get("row_scale", 1) * wide.get("column_scale", 1)
        bias = wide.get("bias", 0)
        reference = ACTIVATE[self.activation](scale * (a @ b) + beta * c + bias)
        inexact, bound = adds_inexactly(library, instance.target, dtype), None
        if not self.exact:
            bound = abs(scale) * product_bound(a, b, dtype, inexact)
        elif inexact:
            bound = abs(scale) * integer_drift(self.k, abs(a @ b).max(initial=0))
        if level or self.activation:
            # The terms of the epilogue round a few times each, and an activation's slope is < 1.2.
            terms = abs(scale) * (abs(a) @ abs(b)) + abs(beta * c) + abs(bias)
            epsilon = 2.0**-52 if out_dtype.name in ("f64", "i32") else 2.0**-23
            bound = 1.2 * ((0 if bound is None else bound) + (8 + self.splits) * epsilon * terms)

        last = EpilogueCase(library, instance, random, reference, views[2], "brc", self.inputs)
        with Arena(library, instance.target) as arena:
            out = GuardedArray(arena, views[2], old if beta else None, self.shift)
            on_device: dict[str, Any] = {name: arena.put(array) for name, array in extras.items()}
            library.gemm(
                arena.put(left, views[0].strides, self.shift),
                arena.put(right, views[1].strides, self.shift),
                out=out,
                instance=instance,
                alpha=alpha,
                beta=beta,
                activation=self.activation,
                tf32=dtype.name == "tf32",
                deterministic=False,
                splits=self.splits,
                **on_device,
                **last.keywords(arena, self.shift),
            )
            arena.check_guards()
            last.compare(out.get(), bound)


def _accepts(library: Library, instance: Instance, case: GemmCase) -> bool:
    dtype, out_dtype = library.dtypes_of(instance)
    views = case.views(
        str(instance.params["layout"]), dtype, out_dtype, instance.params.get("b_dtype")
    )
    problem = next(gemm_problems([*views, None, None, None], GemmOptions(deterministic=False)))
    packed = problem.at([0] * 6)
    if epilogue := library.epilogue_of(instance):
        packed = with_usual_inputs(packed, epilogue)
    try:
        library.runtime.workspace_bytes(library.number_of(instance), packed)
    except Unsupported:
        return False
    return True


def cases(library: Library, instance: Instance) -> Iterator[GemmCase]:
    """Sizes follow the instance's tile, and are as ragged as it says it can take."""
    tile_m, tile_n, tile_k = (int(instance.params.get(f"tile_{axis}", 64)) for axis in "mnk")

    def grain(axis: str) -> int:
        for step in (1, 2, 4, 8):
            sizes: dict[str, Any] = {"m": 64, "n": 64, "k": 64} | {axis: 64 + step}
            if _accepts(library, instance, GemmCase(**sizes)):
                return step
        return 16

    m, n, k = map(grain, "mnk")
    yield GemmCase(tile_m, tile_n, max(tile_k, k))
    yield GemmCase(m, n, k)
    yield GemmCase(37, 29, 133)
    yield GemmCase(tile_m + m, tile_n + n, 2 * tile_k + k, batch=2, padding=16)
    yield GemmCase(max(m, tile_m - m), 2 * tile_n - n, 8 * tile_k - k, splits=3)
    yield GemmCase(32, 32, 32, shift=1)
    depth = min(6 * tile_k, longest_random_k(library.dtypes_of(instance)[0])) + k
    yield GemmCase(2 * tile_m - m, max(n, tile_n - n), depth, exact=False, splits=1)

    epilogue = str(instance.params.get("epilogue", "none"))
    if library.epilogue_of(instance):
        epilogue = "any"
        ragged = (2 * tile_m + 16, 2 * tile_n + 16, 2 * tile_k)
        yield GemmCase(*ragged, batch=2, splits=1, fusion="bias", overwrites=True)
        for inputs, splits in product(LAYOUTS[1:], (1, 2)):
            yield GemmCase(32 + m, 64 + n, 2 * tile_k, batch=2, splits=splits, inputs=inputs)
    fusion = epilogue if epilogue in _FUSIONS else "scale"
    fused = GemmCase(16 + m, 32 + n, 2 * tile_k, exact=False, batch=2, fusion=fusion)
    if epilogue != "none":
        yield replace(fused, splits=2)
        yield GemmCase(16 + m, 16 + n, 32 + k, accumulate=True)
    if fusion == "scale":
        yield replace(fused, scales=("batched", "one for each"), splits=1)
        yield replace(fused, scales=("one", "batched"), splits=2)
    for activation in ("relu", "gelu", "silu"):
        if epilogue in (activation, "any"):
            yield replace(fused, activation=activation, splits=1)
    if epilogue in _FUSIONS[1:]:
        yield replace(fused, splits=1)
