# Depthwise convolution for one filter width and stride, in strips of pixels.
version: 1
template: conv_strips.hpp.j2
early_start: true
includes: [conv/kernels/depthwise_strips.hpp]
id: "{dtype}_{layout}_x{width}_s{step}_t{threads}_p{pixels_at_once}_v{vec}"

axes:
  width: [3, 5, 7]
  step: [1, 2]
  threads: [64, 128, 256]
  pixels_at_once: [1, 2, 4, 7, 8]

derived:
  splits: 1
  line_registers: ((pixels_at_once - 1) * step + width) * vec * element_bytes // 4
  lines_at_once: width if width * line_registers <= 72 else 3 if 3 * line_registers <= 60 else 2 if line_registers <= 30 else 1
  registers: lines_at_once * line_registers + (pixels_at_once + width) * vec + 20
  lds_bytes: 512 * width * width
  most_lanes: min(128 // max(vec, 4), threads // 8, lds_bytes // (4 * vec * max(taps, 1)))
  strips: images * pixels_h * ceil_div(pixels_w, pixels_at_once)
  block_count: blocks_across * ceil_div(strips, rows)
  issue_time: >
    strips * 1.0 * ceil_div(groups, vec) * (taps_h * (pixels_at_once * width * vec + 3 * line_registers + 30.0) + 190.0)
    / (target.vector_rate / 2.4 * target.compute_units)
  waiting_time: ceil_div(block_count, slots) * (560.0 + 580.0 * ceil_div(taps_h, lines_at_once) + 4 * taps * pixels_at_once * vec / 4)

rules:
  flat:
    check: spatial_rank == 2
    why: this family is for 1-D and 2-D
  step:
    check: step == 1 or op == 'conv_fwd'
    why: backward data takes the phases of a stride one at a time
  registers:
    check: registers <= 160
    why: the sums, the weights and the loads in flight must fit in registers

requires:
  window:
    check: phases == 1 and taps_w == width and taps_h > 0 and pixel_step_w == step and tap_step_w == 1
    why: the filter's width and the stride along w must be the instance's, without dilation

launch:
  blocks: blocks_across
  block_rows: rows
  strip: pixels_at_once

rank: 2000000 + 1000 * vec + pixels_at_once

presets:
  minimal: []
  default:
    - threads: 128
      vec: 4
      each:
        - {width: 3, step: 1, pixels_at_once: 7, vec: 8}
        - {width: 3, step: 1, pixels_at_once: 4}
        - {width: 3, step: 2, pixels_at_once: 2}
        - {width: 5, step: [1, 2], pixels_at_once: 4}
        - {width: 7, step: [1, 2], pixels_at_once: =7 if element_bytes < 4 else 4}
  all:
    - {}
