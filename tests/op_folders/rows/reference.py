def prefix_dot(codes, x, length, negate):
    y = (x if codes is None else x * codes)[..., : length[0]].sum(-1)
    return y, -y if negate else None


def prefix_dot_inputs(random, columns, **_):
    return {"length": [random.integers((columns + 1) // 2, columns + 1)]}


def box_copy(x):
    return x


def decode(e4m3, e5m2):
    return [e4m3, e5m2]


def as_f32(x, like, format, sign):
    return (x if format == "plain" else x[::2]) * (-1.0 if sign == "minus" else 1.0)
