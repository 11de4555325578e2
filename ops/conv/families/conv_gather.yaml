# The implicit GEMM of device/conv.hpp, whose threads gather the tiles themselves.
version: 1
template: conv.hpp.j2
early_start: true

axes:
  filter: [any, 1x1]

derived:
  decoded_rank: 0 if filter == '1x1' else spatial_rank
  padded_taps: taps * ceil_div(channels, vec) * vec

requires:
  pointwise:
    check: filter == 'any' or pointwise == 1
    why: filter=1x1 needs stride 1, no padding, and pixels that lie one stride apart
