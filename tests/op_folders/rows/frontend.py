def prefix_dot(op, x, length, codes=None, *, both=False, **options):
    return op(codes, x, length, negate=int(both), **options)
