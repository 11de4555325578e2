"""What softmax must compute. Only `tilewright check` and `tilewright tune` run this file."""

import numpy
from numpy.typing import NDArray


def softmax(x: NDArray[numpy.float64], scale: float) -> NDArray[numpy.float64]:
    scaled = scale * x
    powers = numpy.exp(scaled - scaled.max(axis=1, keepdims=True))
    return numpy.asarray(powers / powers.sum(axis=1, keepdims=True))
