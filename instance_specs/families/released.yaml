# How the names of release 0.1.0, which users' family files and specs hold, map to today's files.
parts:  # a file that `uses` could name: today's file, and its part or family
  types.yaml: matmul.yaml
  matrix_unit.yaml: matmul.yaml mma
  vector_unit.yaml: matmul.yaml simt
  tiled.yaml: matmul.yaml tiled
  hopper.yaml: matmul.yaml hopper
  split_k.yaml: matmul.yaml split_k
  gemm_common.yaml: gemm_base.yaml
  gemm_tiled.yaml: gemm_tiled.yaml
  conv_common.yaml: conv_base.yaml
  conv_implicit.yaml: conv_base.yaml implicit
  conv_gather.yaml: conv_base.yaml gather
  conv_tiled.yaml: conv_tiled.yaml
  conv_mma.yaml: conv_tiled.yaml {op}_mma
  conv_simt.yaml: conv_tiled.yaml {op}_simt
  conv_wgmma.yaml: conv_wgmma.yaml
  conv_tma.yaml: conv_tma.yaml
  conv_direct.yaml: conv_direct.yaml
  conv_per_channel.yaml: conv_depthwise.yaml
  conv_depthwise.yaml: conv_depthwise.yaml {op}_depthwise
  conv_strips.yaml: conv_depthwise.yaml {op}_strips
moved:  # entries that one of those had, and that another's successor holds today
  - {from: split_k.yaml, to: gemm_common.yaml, derived: filling_splits, launch: cost}
  - {from: tiled.yaml, to: gemm_tiled.yaml,
     derived: [block_tiles, split_blocks, loaded_bytes, narrowness, k_step_work, k_step_latency, tile_time, launch_time]}
  - {from: conv_common.yaml, to: conv_implicit.yaml, rules: vector, helpers: finish}
  - {from: conv_implicit.yaml, to: conv_gather.yaml, derived: [block_tiles, loaded_bytes, launch_time], launch: [blocks, block_rows]}
renamed:  # derived values
  {sum_bytes: accumulator_bytes, sum_registers: accumulator_registers, turn_work: k_step_work, turn_latency: k_step_latency,
   unit_rows: atom_rows, unit_rate: atom_rate, step_bytes: fragment_k_bytes, steps_held: fragments_held, own: thread_outputs}
