# A convolution's backward data pass, on matrix instructions.
version: 1
family: conv_bwd_data_mma
op: conv_bwd_data
uses: [types.yaml, conv_common.yaml, split_k.yaml, matrix_unit.yaml, tiled.yaml, conv_implicit.yaml, conv_gather.yaml, conv_tiled.yaml, conv_mma.yaml]
