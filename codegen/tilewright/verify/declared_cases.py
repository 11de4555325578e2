"""The cases that `check` runs for an op with `arguments`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy

from tilewright.declaration import Declaration, Number
from tilewright.errors import InvalidProblem
from tilewright.run.arrays import Shape, View, dense_strides
from tilewright.run.library import Instance, Library
from tilewright.verify.declared_reference import (
    allowed_error,
    compare_result,
    expected_results,
    inputs_of,
)
from tilewright.verify.epilogue import EpilogueCase
from tilewright.verify.guarded import Arena, GuardedArray

_MOST_ELEMENTS = 1 << 21  # in a tensor of a case that the op did not ask for
_STRIDED_FORMS = ("padded", "padded by one", "transposed", "reversed")
_EPILOGUE_LAYOUTS = {"padded by one": "turned", "padded": "broadcast"}  # of its inputs, by form


@dataclass(frozen=True)
class DeclaredCase:
    numbers: Mapping[str, Number]
    form: str = "dense"
    splits: int = 0
    words: Mapping[str, Number | str] = field(default_factory=dict)  # for messages

    def __str__(self) -> str:
        numbers = {**self.numbers, **self.words, **({"splits": self.splits} if self.splits else {})}
        return " ".join([*(f"{name}={value}" for name, value in numbers.items()), self.form])

    def run(self, library: Library, instance: Instance, seed: int = 0) -> None:
        operation = library.declared_op(instance.op)
        op, random = operation.problems.op, numpy.random.default_rng(seed)
        dtype, out_dtype = library.dtypes_of(instance)
        target = library.manifest["targets"][library.targets.index(instance.target)]
        views = operation.problems.dense_views(self.numbers, dtype, out_dtype, target["fp8"])
        inputs = inputs_of(op, random, views, self.numbers, target)
        expected = cache(lambda: expected_results(op, inputs, views, self.numbers, dtype, target))
        with Arena(library, instance.target) as arena:
            arrays = {}
            for tensor, view in zip(op.tensors, views, strict=True):
                if view is None:
                    continue
                if tensor.strided:
                    view = view._replace(strides=_strides(view.shape, self.form))
                shift = int(self.form == f"{tensor.name} misaligned")
                arrays[tensor] = GuardedArray(arena, view, inputs.get(tensor.name), shift)
                arrays[tensor].read_only = not tensor.is_written
            named: dict[str, Any] = {t.name: array for t, array in arrays.items() if t.is_read}
            named |= {scalar.name: self.numbers[scalar.name] for scalar in op.scalars}
            named |= {"splits": self.splits} if self.splits else {}
            last = None
            if library.epilogue_of(instance):
                (sums,), result = expected(), arrays[op.tensors[-1]].view
                layout = _EPILOGUE_LAYOUTS.get(self.form, "usual")
                last = EpilogueCase(library, instance, random, sums.value, result, "rc", layout)
                named |= last.keywords(arena, int(self.form.endswith("misaligned")))
            operation(
                **named,
                out=[array for tensor, array in arrays.items() if not tensor.is_read],
                instance=instance,
                out_dtype=out_dtype.name,
                deterministic=False,
            )
            arena.check_guards()
            written = [(t, array.view, array.get()) for t, array in arrays.items() if t.is_written]
        for (tensor, view, actual), wanted in zip(written, expected(), strict=True):
            if last:
                last.compare(actual, allowed_error(op, wanted, dtype, view.dtype))
            else:
                compare_result(op, tensor, actual, wanted, view, dtype)


def _strides(shape: Shape, form: str) -> Shape:
    if form == "padded on every axis":
        return dense_strides((*(length + 1 for length in shape[:-1]), shape[-1] + 16))
    if form.startswith("padded"):
        return dense_strides((*shape[:-1], shape[-1] + (16 if form == "padded" else 1)))
    if form == "transposed":
        return dense_strides(shape[::-1])[::-1]
    if form == "stacks transposed" and len(shape) == 3:
        return shape[1] * shape[2], 1, shape[1]
    dense = dense_strides(shape)
    return (-dense[0], *dense[1:]) if form == "reversed" else dense


def _usual_sizes(op: Declaration) -> Iterator[dict[str, int]]:
    """Each size in turn is round, ragged and long, while the others are small."""
    sizes = [size for size in op.sizes if size not in op.usual]
    yield dict.fromkeys(sizes, 1)
    yield dict.fromkeys(sizes, 2 ** min(6, 16 // max(len(sizes), 1)))
    small = {size: (3, 5, 2)[n] if n < 3 else 2 for n, size in enumerate(sizes)}
    for size in sizes:
        for length in (64, 131, 1040, *((4099, 8208) if size == sizes[-1] else ())):
            yield small | {size: length}


def declared_cases(library: Library, instance: Instance) -> Iterator[DeclaredCase]:
    op = library.declared_op(instance.op).problems.op
    return (replace(case, words=op.spelt(case.numbers)) for case in _cases(library, instance))


def _cases(library: Library, instance: Instance) -> Iterator[DeclaredCase]:
    problems = library.declared_op(instance.op).problems
    op, types = problems.op, (*library.dtypes_of(instance), library.fp8_of(instance.target))
    fixed = op.chosen_by(instance.params)
    given = {**dict.fromkeys(op.choices, 0), **op.usual, **fixed}
    listed = [given | dict(case) for case in op.cases]
    others = {s.name: listed[0][s.name] for s in op.scalars if s.name not in given} | given
    listed = [case for case in listed if fixed.items() <= case.items()]

    def views_of(numbers: Mapping[str, Number]) -> list[View]:
        try:
            return [view for view in problems.dense_views(numbers, *types) if view]
        except InvalidProblem:  # such as a window that is longer than its input
            return []

    usual = [
        sizes | others
        for sizes in _usual_sizes(op)
        if (views := views_of(sizes | others))
        and all(0 < math.prod(view.shape) <= _MOST_ELEMENTS for view in views)
    ]
    yield from map(DeclaredCase, [*listed, *usual])
    # A stack of matrices, for a kernel that takes only their columns as contiguous.
    if any(t.strided and len(t.shape) == 3 and t.shape[0] not in op.leading for t in op.tensors):
        yield from (DeclaredCase(each, "stacks transposed") for each in [*listed, *usual[1:2]])
    for numbers in [*listed[:1], *usual[1:2]]:
        forms = [f"{tensor.name} misaligned" for tensor in op.tensors if tensor.is_present(numbers)]
        forms += _STRIDED_FORMS if any(tensor.strided for tensor in op.tensors) else ()
        yield from (DeclaredCase(numbers, form) for form in forms)
        flipped = (numbers | {flag: 1 - numbers[flag]} for flag in op.flags)
        yield from map(DeclaredCase, filter(views_of, flipped))
        for name in [name for name in op.choices if name not in fixed]:
            changed = (numbers | {name: word} for word in range(len(op.choices[name])))
            yield from (
                DeclaredCase(each) for each in changed if each != numbers and views_of(each)
            )
        if len(op.leading) > 1:
            few = {size: min(numbers[size] + 1, 3) for size in op.leading}
            yield DeclaredCase(numbers | few, "padded on every axis")
    for numbers in [*listed, *usual[1:2], *usual[-1:]] if op.takes_splits else ():
        yield DeclaredCase(numbers, splits=3)
