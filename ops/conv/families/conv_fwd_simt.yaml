# Forward convolution, on the vector ALUs.
version: 1
family: conv_fwd_simt
op: conv_fwd
uses: [types.yaml, conv_common.yaml, split_k.yaml, vector_unit.yaml, tiled.yaml, conv_implicit.yaml, conv_gather.yaml, conv_tiled.yaml, conv_simt.yaml]
