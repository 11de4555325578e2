# Forward convolution, on Hopper's TMA and wgmma.
version: 1
family: conv_fwd_tma
op: conv_fwd
uses: [types.yaml, conv_common.yaml, split_k.yaml, conv_implicit.yaml, hopper.yaml, conv_tma.yaml]
