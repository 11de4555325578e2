version: 1
targets:
  gfx1152: {like: gfx1150, compute_units: 4}
  gfx1103:
    vendor: amd
    generation: rdna3
    features: []
    wave_size: 32
    lds_bytes: 32768
    lds_per_unit: 65536
    registers: 256
    registers_per_unit: 65536
    fp8: none
    atomics: [i32, f32]
    instructions:
      f16: [16x16x16]
    compute_units: 12
    chiplets: 1
    matrix_rate: 500
    vector_rate: 250
    memory_rate: 90
