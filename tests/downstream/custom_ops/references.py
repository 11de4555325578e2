import numpy


def moments(x, powers, shift):
    sums = numpy.array([((x - shift) ** power).sum() for power in range(powers + 1)])
    return sums[-1], sums


def gather_add(table, index, y, alpha, beta):
    return alpha * table[index] + beta * y, index + 10**9
