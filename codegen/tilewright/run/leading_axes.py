"""Folds any number of leading axes into the few sizes that an op declares for them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tilewright.errors import InvalidProblem
from tilewright.run.arrays import View


def with_axis_last(view: View, axis: int) -> View:
    order = [*range(len(view.shape))]
    order.append(order.pop(axis))
    shape, strides = (tuple(values[n] for n in order) for values in (view.shape, view.strides))
    return View(shape, strides, view.dtype)


def folded(views: Sequence[View], count: int, into: int) -> list[View]:
    """The first `count` axes, which all the views share, become `into` axes."""
    lengths = views[0].shape[:count]
    runs: list[list[int]] = []  # of axes that every view walks with one stride
    for axis in (axis for axis in range(count) if lengths[axis] != 1):
        follows = runs and all(
            view.strides[runs[-1][-1]] == view.strides[axis] * lengths[axis] for view in views
        )
        if follows or (runs and 0 in lengths):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if len(runs) > into:
        raise InvalidProblem(
            f"the leading axes {lengths} take {len(runs)} different strides, and the op has "
            f"{into}; make the arrays contiguous"
        )
    spare = into - len(runs)
    shape = (*(1,) * spare, *(math.prod(lengths[axis] for axis in run) for run in runs))
    return [
        View(
            (*shape, *view.shape[count:]),
            (*(0,) * spare, *(view.strides[run[-1]] for run in runs), *view.strides[count:]),
            view.dtype,
        )
        for view in views
    ]
