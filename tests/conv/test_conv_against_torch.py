"""On a real card, every row of the workload agrees with PyTorch in all three directions."""

import pytest
from tilewright.ops.conv.problems import ROLES
from tilewright.ops.conv.reference import call_conv, layout_strides

from conv_support import OPS, WORKLOAD
from kernel_support import build_for, target_named

ELEMENTS_AT_ONCE = 2**27


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    entries = [{"op": op, "dtype": "f16", "layout": ["nhwc", "nchw"]} for op in OPS]
    return build_for(target_named("gpu"), tmp_path_factory, entries)


@pytest.fixture
def torch(library):
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    yield module
    module.cuda.empty_cache()


def poisoned(torch, shape, layout):
    strides = layout_strides(shape, layout)
    return torch.empty_strided(shape, strides, dtype=torch.half, device="cuda").fill_(torch.nan)


def in_float64(torch, op, shape, first, second):
    """For some images of the batch. Every sum is a whole number, whatever the algorithm."""
    geometry = shape.keywords | {"padding": [window.left for window in shape.windows]}
    first, second = first.double().contiguous(), second.double().contiguous()
    if op == "conv_fwd":
        return torch.nn.functional.conv2d(first, second, **geometry).round_()
    if op == "conv_bwd_data":
        x_shape = (len(first), *shape.shapes["x"][1:])
        return torch.nn.grad.conv2d_input(x_shape, second, first, **geometry).round_()
    return torch.nn.grad.conv2d_weight(first, shape.shapes["w"], second, **geometry).round_()


@pytest.mark.parametrize("row", WORKLOAD, ids=lambda row: row.name.replace(" ", "-"))
def test_gpu_workload_row(library, torch, row):
    op, shape, roles = row.op, row.shape, ROLES[row.op]
    inputs = [poisoned(torch, shape.shapes[role], "nchw").random_(-1, 2) for role in roles[:2]]
    results = []
    for layout in ("nhwc", "nchw"):
        *placed, out = (poisoned(torch, shape.shapes[role], layout) for role in roles)
        for tensor, values in zip(placed, inputs, strict=True):
            tensor.copy_(values)
        results.append(call_conv(library, op, shape, *placed, out=out))
    assert torch.equal(*results), "the two layouts disagree"

    image = max(torch.Size(shape.shapes[role][1:]).numel() for role in "xy")
    step, total = max(1, ELEMENTS_AT_ONCE // image), 0
    for start in range(0, shape.batch, step):
        images = slice(start, start + step)
        parts = [
            each if role == "w" else each[images] for role, each in zip(roles, inputs, strict=False)
        ]
        expected = in_float64(torch, op, shape, *parts)
        if op == "conv_bwd_weight":
            total += expected
        else:
            assert torch.equal(results[0][images], expected.half()), f"from image {start} on"
    if op == "conv_bwd_weight":
        assert torch.equal(results[0], total.half())


def test_gpu_more_than_2_to_the_31_pixels(library, torch):
    length = 2**31 + 2**20 + 1
    x, dy = (poisoned(torch, (1, 1, length - cut), "nchw").random_(-1, 2) for cut in (0, 1))
    w = torch.tensor([[[2, -3]]], dtype=torch.half, device="cuda")
    y = library.conv_fwd(x, w, out=poisoned(torch, dy.shape, "nchw"))
    assert torch.equal(y, 2 * x[..., :-1] - 3 * x[..., 1:])

    dx = library.conv_bwd_data(dy, w, x.shape, out=poisoned(torch, x.shape, "nchw"))
    dx[..., :-1] -= 2 * dy
    dx[..., 1:] += 3 * dy
    assert not dx.any()

    dy[..., : -(2**21)] = 0  # which leaves pixels on both sides of 2^31, and a sum that f16 holds
    dw = library.conv_bwd_weight(x, dy, w.shape)
    tail = x[..., -(2**21) - 1 :].float()
    sums = [(part * dy[..., -(2**21) :]).sum() for part in (tail[..., :-1], tail[..., 1:])]
    assert torch.equal(dw.flatten(), torch.stack(sums).half())
