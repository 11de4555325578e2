# Forward convolution, on Hopper's wgmma.
version: 1
family: conv_fwd_wgmma
op: conv_fwd
uses: [types.yaml, conv_common.yaml, split_k.yaml, conv_implicit.yaml, conv_gather.yaml, conv_wgmma.yaml]
