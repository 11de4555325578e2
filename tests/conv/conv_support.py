"""Random convolutions, their definition, and the spec entries that the convolution tests share."""

import math

import numpy
from hypothesis import assume
from hypothesis import strategies as st
from tilewright.ops.conv.problems import ROLES, ConvOptions, Window, conv_problems
from tilewright.ops.conv.reference import ConvShape, layout_strides

from kernel_support import has_matrix_unit
from support import ROOT
from tilewright.dtypes import DTYPES, SIZES
from tilewright.run.arrays import View
from tilewright.workload.files import read_workload

OPS = list(ROLES)
LAYOUTS = ["nhwc", "nchw", "ndhwc", "ncdhw"]
TARGETS = ["emu-gfx942", "emu-gfx1100", "gpu"]
WORKLOAD = read_workload(ROOT / "benchmarks" / "workloads" / "conv.csv")
F16 = DTYPES["f16"]
SAME = Window(1, 1, 1, 1)
MOST_PRODUCTS = 300_000


def definition(op, shape, first, second):
    """Sums over every triple of an input place, a tap and an output place that meet."""
    n, g, c, k = shape.batch, shape.groups, shape.channels, shape.features
    meetings = [((), (), ())]
    for length, taps, outputs, at in zip(
        shape.lengths, shape.taps, shape.outputs, shape.windows, strict=True
    ):
        meetings = [
            ((*x, place), (*w, tap), (*y, output))
            for x, w, y in meetings
            for output, tap in numpy.ndindex(outputs, taps)
            if 0 <= (place := output * at.stride + tap * at.dilation - at.left) < length
        ]
    roles, axes = ROLES[op], {"x": "ngc", "w": "gkc", "y": "ngk"}
    grouped = {"x": (n, g, c), "w": (g, k, c), "y": (n, g, k)}
    result = numpy.zeros(shape.shapes[roles[2]])
    a, b, total = (
        array.reshape(*grouped[role], *array.shape[2:])
        for role, array in zip(roles, (first, second, result), strict=True)
    )
    formula = "{},{}->{}".format(*(axes[role] for role in roles))
    for meeting in meetings:
        at_a, at_b, at_total = ((..., *meeting["xwy".index(role)]) for role in roles)
        total[at_total] += numpy.einsum(formula, a[at_a].astype(float), b[at_b].astype(float))
    return result


@st.composite
def spatial_axis(draw, longest):
    """An input length, the taps and a window. The filter may well be wider than the input."""
    taps = draw(st.sampled_from([3, 1, 2, 4, 5, 7][: 6 if longest > 6 else 4]))
    stride, dilation = draw(st.sampled_from([1, 2, 3, 4, 6])), draw(st.sampled_from([1, 2, 3, 4]))
    length, left = draw(st.integers(1, longest)), draw(st.integers(0, 5))
    missing = max(0, (taps - 1) * dilation + 1 - length - left)
    return length, taps, Window(stride, dilation, left, missing + draw(st.integers(0, 3)))


@st.composite
def conv_shapes(draw, ranks=(1, 2, 3), kind="any", least=1):
    """`kind` is any, 1x1 or depthwise. A `least` of 0 admits empty batches and channels."""
    rank = draw(st.sampled_from(ranks))
    axes = [draw(spatial_axis({1: 70, 2: 13, 3: 5}[rank])) for _ in range(rank)]
    if kind == "1x1":
        axes = [(length, 1, Window()) for length, _, _ in axes]
    counts = st.sampled_from([8, 3, 1, 2, 5, 16, 20, 33, 40, least])
    if kind == "depthwise":
        sizes = (draw(st.sampled_from([8, 1, 3, 12, 24, 139])), 1, 1)
    else:
        sizes = (draw(st.integers(1, 3)), draw(counts), draw(counts))
    shape = ConvShape(draw(st.sampled_from([2, 1, 3, least])), *sizes, *zip(*axes, strict=True))
    assume(math.prod(shape.shapes["y"]) * shape.terms("conv_fwd") <= MOST_PRODUCTS)
    return shape


def ranks_of(layout):
    return (3,) if "d" in layout else (1, 2)


def implicit(target, op, dtype="f16", layout="nhwc", **axes):
    """The entry for one instance: 32 x 32 with the widest loads, unless `axes` say otherwise."""
    unit = "mma" if has_matrix_unit(target, dtype) else "simt"
    entry = {"family": f"{op}_{unit}", "dtype": dtype, "layout": layout, "preset": "minimal"}
    return entry | {"vec": 16 // SIZES[dtype]} | axes


def query(op, shape, layout="nhwc", out_dtype=F16, **options):
    """An f16 problem of the C interface. A query can do without its buffers."""
    shapes = [shape.shapes[role] for role in ROLES[op]]
    views = [
        View(each, layout_strides(each, layout), dtype)
        for each, dtype in zip(shapes, (F16, F16, out_dtype), strict=True)
    ]
    return next(
        conv_problems([*views, None], ConvOptions(op, shapes[2], **shape.keywords, **options))
    )
