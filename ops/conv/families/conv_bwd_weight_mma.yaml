# A convolution's backward weight pass, on matrix instructions.
version: 1
family: conv_bwd_weight_mma
op: conv_bwd_weight
uses: [types.yaml, conv_common.yaml, split_k.yaml, matrix_unit.yaml, tiled.yaml, conv_implicit.yaml, conv_gather.yaml, conv_tiled.yaml, conv_mma.yaml]
