"""What swiglu must compute. Only `tilewright check` and `tilewright tune` run this file."""

import numpy
from numpy.typing import NDArray

Reals = NDArray[numpy.float64]


def swiglu(x: Reals, gate: Reals, up: Reals) -> Reals:
    gated = x @ gate.T
    sigmoid = numpy.exp(-numpy.logaddexp(0, -gated))
    return numpy.asarray(gated * sigmoid * (x @ up.T))
