import numpy


def attend(q, k, v):
    weights = numpy.tril(numpy.exp2(0.25 * q @ k.T), 70)
    totals = weights.sum(axis=1)
    return weights @ v / totals[:, None], totals
