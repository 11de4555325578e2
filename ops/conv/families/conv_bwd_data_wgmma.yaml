# A convolution's backward data pass, on Hopper's wgmma.
version: 1
family: conv_bwd_data_wgmma
op: conv_bwd_data
uses: [types.yaml, conv_common.yaml, split_k.yaml, conv_implicit.yaml, conv_gather.yaml, conv_wgmma.yaml]
