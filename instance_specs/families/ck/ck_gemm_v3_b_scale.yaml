# CK has a second template named DeviceGemm_Xdl_CShuffleV3, whose B is i4 with a scale for each block.
version: 1
family: ck_gemm_v3_b_scale
uses: [ck_xdl.yaml, ck_v3.yaml]
replaces: [axes.b_dtype, derived.a_lds_elements, derived.b_lds_elements]

axes:
  b_dtype: {values: [f16, bf16, f32, f8, bf8, i8, i4], default: i4}
  scale_dtype: {values: [f16], default: f16}
  scale_n: {values: [1], default: 1}
  scale_k: {values: [32, 64, 128, 256], default: 128}

derived:
  # This one pads each row of a tile.
  a_lds_elements: ceil_div(tile_m * tile_k + a_pad * (tile_m - 1), k1_alignment) * k1_alignment
  b_lds_elements: ceil_div(tile_n * tile_k + b_pad * (tile_n - 1), k1_alignment) * k1_alignment

rules:
  scaled_types:
    check: dtype == out_dtype == 'f16' and b_dtype == 'i4' and layout == 'rcr'
    why: CK scales a column-major B of i4, against a row-major A of f16
  scaled_pipeline:
    check: pipeline in ('v3', 'v4')
    why: only v3 and v4 apply every scale; CK's v1 keeps the first along K, and v2 and v5 apply none
  scales_per_lane:
    check: pipeline != 'v4' or lane_k <= scale_k
    why: v4 applies one scale to a lane's whole share of tile_k

presets:
  minimal:
    - {tile_m: 32, tile_n: 64, tile_k: 128, pipeline: v3, padding: mnk}
  default:
    - {tile_m: [32, 128], tile_n: [64, 128], tile_k: 128, pipeline: v3}
