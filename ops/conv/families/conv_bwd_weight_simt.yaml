# A convolution's backward weight pass, on the vector ALUs.
version: 1
family: conv_bwd_weight_simt
op: conv_bwd_weight
uses: [types.yaml, conv_common.yaml, split_k.yaml, vector_unit.yaml, tiled.yaml, conv_implicit.yaml, conv_gather.yaml, conv_tiled.yaml, conv_simt.yaml]
