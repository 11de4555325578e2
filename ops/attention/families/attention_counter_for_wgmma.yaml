# Clears the counter from which resident blocks draw their tiles.
version: 1
family: attention_counter_for_wgmma
op: attention
helper: true
template: attention_counter_for_wgmma.hpp.j2
early_start: true
id: "{dtype}"

axes:
  dtype: [f16, bf16]

requires:
  needed: {check: counts_tiles == 1, why: the blocks take their tiles in a fixed order}

launch:
  threads: 32
  lds_bytes: 0
  blocks: 1
