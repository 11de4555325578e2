def doubling(x, times):
    return x * 2.0**times
