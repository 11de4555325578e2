# What the folder's families share. Every cost is in nanoseconds.
version: 1

parts:
  formats:
    axes:
      dtype: [bf16, f16]
      format: [f8_block128, f8_rowwise, w8a16, w4a16_g128, mxfp4]
    derived:
      is_f8: format in ('f8_block128', 'f8_rowwise')
      block_bytes: 4352 if format in ('w4a16_g128', 'mxfp4') else 8192  # of 64 rows by 128 of K
      # What a packed weight starts with. Raise the thousands whenever kernels/layout.hpp changes.
      own_layout: >
        1000 + 100 * (target.vendor == 'nvidia') + 10 * (target.fp8 == 'fnuz')
        + (format == 'f8_rowwise') + 2 * (format == 'w8a16') + 3 * (format == 'w4a16_g128') + 4 * (format == 'mxfp4')

  # A family adds its tile and cluster, the waves or warpgroups that share K in a block (`sharers`), the blocks
  # that fill a compute unit, and the times of a K step and of what a tile costs besides.
  product:
    op: scaled_gemm
    axes:
      epilogue: {values: [any], default: any}
    derived:
      x_bytes: 1 if is_f8 else 2
      k_steps: ceil_div(k, 128)
      tiles: ceil_div(m, tile_m * cluster) * cluster * ceil_div(n, tile_n)
      splits: max(1, min(k_steps, requested_splits if requested_splits > 0 else wanted_splits))
    requires:
      layout:
        check: layout == own_layout or layout == -1
        why: >
          `layout` must be the double that the packed weight starts with. If it is, the weight was packed for another
          format, target or release; pack it again with this library
      weight: {check: weight_alignment >= 16, why: a packed weight starts at a multiple of 16 bytes}
      sizes:
        check: max(m, n, k) < 2**31 - 1024 and tiles * splits < 2**31
        why: the sizes and the number of tiles must stay under 2^31
    launch:
      threads: threads
      lds_bytes: lds_bytes
      splits: splits
      workspace_bytes: splits * m * ceil_div(n, 64) * 256 if splits > 1 else 0
    helpers:
      finish: {family: scaled_gemm_finish, values: {dtype: dtype, format: format}}

    # Fitted on an H200.
    coefficients:
      {kernel_launch: 2500 ns, finish_launch: 1200 ns, partial_traffic: 5.9 bytes/output, memory_speedup: 1.3 x,
       l2_speedup: 2.8 x, overlap_loss: 0.088 x, shortest_split: 2 K steps}
    cost:
      weight_bytes: ceil_div(n, 64) * 1.0 * k_steps * block_bytes
      moved_bytes: weight_bytes + m * 1.0 * (k * x_bytes + n * 2)
      loaded_bytes: weight_bytes * ceil_div(m, tile_m * cluster) + m * 1.0 * k * x_bytes * ceil_div(n, tile_n)
      memory_time: max(moved_bytes, loaded_bytes / l2_speedup) / (memory_speedup * target.memory_rate)

      # Split K until the device is full, or one more round of blocks is, if that saves time.
      slots: target.compute_units * filling_blocks
      filled_slots: slots if 2 * tiles <= slots else (ceil_div(tiles, slots) + 1) * slots
      filling_splits: max(1, min(filled_slots // max(tiles, 1), k_steps // shortest_split))
      whole_busy: ceil_div(tiles, target.compute_units) * (ceil_div(k_steps, sharers) * sharers * step_time + tile_time)
      filling_busy: >
        ceil_div(tiles * filling_splits, target.compute_units)
        * (ceil_div(k_steps, filling_splits * sharers) * sharers * step_time + split_tile_time)
      whole_time: max(whole_busy, memory_time) + overlap_loss * min(whole_busy, memory_time)
      filling_time: >
        max(filling_busy, memory_time) + overlap_loss * min(filling_busy, memory_time)
        + finish_launch + filling_splits * partial_traffic * m * n / target.memory_rate
      wanted_splits: filling_splits if filling_time < whole_time else 1
      total: kernel_launch + (filling_time if splits > 1 else whole_time)
