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

  # A family adds tile_m and tile_n, and the times of a K step and of what a tile costs besides.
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

    coefficients: {kernel_launch: 1500 ns, finish_launch: 1500 ns, partial_traffic: 6.0 bytes/output, l2_speedup: 2.2 x}
    cost:
      weight_bytes: ceil_div(n, 64) * 1.0 * k_steps * block_bytes
      moved_bytes: weight_bytes + m * 1.0 * (k * x_bytes + n * 2)
      loaded_bytes: weight_bytes * ceil_div(m, tile_m * cluster) + m * 1.0 * k * x_bytes * ceil_div(n, tile_n)
      memory_time: max(moved_bytes, loaded_bytes / l2_speedup) / target.memory_rate
      partial_time: partial_traffic * m * n / target.memory_rate
      # Split K until the device is full, if that saves more than the second pass costs.
      filling_splits: max(1, min(target.compute_units * blocks_per_unit // max(tiles, 1), k_steps // least_steps))
      unsplit_time: ceil_div(tiles, target.compute_units) * k_steps * step_time
      split_time: ceil_div(tiles * filling_splits, target.compute_units) * ceil_div(k_steps, filling_splits) * step_time
      wanted_splits: >
        filling_splits if max(split_time, memory_time) + finish_launch + filling_splits * partial_time < max(unsplit_time, memory_time) else 1
      busy_time: ceil_div(tiles * splits, target.compute_units) * (ceil_div(k_steps, splits) * step_time + tile_time)
      finish_time: finish_launch + splits * partial_time if splits > 1 else 0
      total: kernel_launch + max(busy_time, memory_time) + 0.1 * min(busy_time, memory_time) + finish_time
