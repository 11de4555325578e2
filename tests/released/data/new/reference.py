"""What fresh must compute. Only `tilewright check` and `tilewright tune` run this file."""


def reference(x, bias, scale):
    """Tensors come as NumPy arrays of float64 or int64."""
    return scale * x + bias
