def prefix_dot(op, x, length, codes=None, *, both=False, **options):
    return op(codes, x, length, negate=int(both), **options)


def as_f32(op, x, like, format="plain", **options):
    y = op(x, like, format, **options)
    return op.other("doubling")(y, 1) if format == "bytes" else y
