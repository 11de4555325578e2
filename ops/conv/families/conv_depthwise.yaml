# Depthwise convolution for any filter, stride and dilation.
version: 1
template: conv_depthwise.hpp.j2
early_start: true
includes: [conv/kernels/depthwise.hpp]
id: "{dtype}_{layout}_t{threads}_p{pixels_at_once}_f{taps_at_once}_v{vec}"

axes:
  threads: [128, 256]
  pixels_at_once: [1, 2, 4]
  taps_at_once: [1, 2, 3, 4, 5, 7, 9]

derived:
  lds_bytes: threads * vec * 4 if for_weights else 16384
  registers: >
    taps_at_once * (vec + 4 + vec * element_bytes // 4) + 30 if for_weights
    else pixels_at_once * (vec + 5 + taps_at_once * vec * element_bytes // 4) + 2 * vec + 16

  tap_groups: ceil_div(taps, taps_at_once)
  # The filter's share of LDS is 24 bytes for each tap, and 4 for each weight.
  most_lanes: 128 // max(vec, 4) if for_weights else min(128 // max(vec, 4), (lds_bytes // (tap_groups * taps_at_once + 1) - 24) // (4 * vec))
  splits: >
    1 if not for_weights else max(1, min(pixels, requested_splits)) if requested_splits > 0
    else max(1, min(slots // (blocks_across * tap_groups), pixels // (2 * rows)))
  block_count: blocks_across * (tap_groups * splits if for_weights else ceil_div(pixels, rows * pixels_at_once))

  issue_time: pixels * 1.0 * ceil_div(groups, vec) * (tap_groups * taps_at_once * (2 * vec + 11.0) + 76.0) / (target.vector_rate / 2.6 * target.compute_units)
  waiting_time: ceil_div(block_count, slots) * (800.0 + 450.0 * (ceil_div(pixels, rows * splits) if for_weights else tap_groups))

rules:
  pixels_at_once:
    check: pixels_at_once == 1 or not for_weights
    why: backward weight holds sums for its taps, and takes one pixel at a time
  registers:
    check: registers <= 200
    why: the sums and the loads in flight must fit in registers

launch:
  blocks: blocks_across * (tap_groups if for_weights else 1)
  block_rows: 1 if for_weights else rows * pixels_at_once

rank: 1000000 + 1000 * vec + pixels_at_once

presets:
  minimal: []
  default:
    - vec: "=min(full_vector, 8)"
      threads: 256
      each: &shapes
        - {pixels_at_once: 2, taps_at_once: 3, where: not for_weights}
        - {pixels_at_once: 4, taps_at_once: 3, where: not for_weights}
        # On AMD the places of nine taps, or of five in 3-D, overflow the scalar registers.
        - {pixels_at_once: 1, taps_at_once: "=3 if for_weights and target.vendor == 'amd' else 9", threads: 128}
        - {pixels_at_once: 1, taps_at_once: 5, where: "for_weights and (spatial_rank == 2 or target.vendor != 'amd')"}
    - vec: "=min(full_vector, 8) // 2"
      threads: 256
      each: *shapes
  all:
    - {}
