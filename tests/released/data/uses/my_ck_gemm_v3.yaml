# Composable Kernel's DeviceGemm_Xdl_CShuffleV3.
version: 1
family: my_ck_gemm_v3
uses: [ck_xdl.yaml, ck_v3.yaml]

presets:
  minimal:
    - {tile_m: 64, tile_n: 64, tile_k: =512 // a_bits, pipeline: v1, padding: mnk,
       vec_a: 1, vec_b: 1, vec_c: "=2 if sizeof(out_dtype) == 2 else 1"}
  default:
    - {tile_m: 256, tile_n: 256, tile_k: =512 // a_bits, pipeline: v3}
    - tile_k: =1024 // a_bits
      each:
        - {tile_m: 128, tile_n: 128, pipeline: [v1, v3]}
        - {tile_m: 128, tile_n: 64, pipeline: v3}
        - {tile_m: 64, tile_n: 128, pipeline: v3}
        - {tile_m: 64, tile_n: 64, pipeline: v1}
        - {tile_m: 32, tile_n: 64, pipeline: v2}
        - {tile_m: 16, tile_n: 64, pipeline: v2}
