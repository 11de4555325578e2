# Backward data, on Hopper's TMA and wgmma.
version: 1
family: conv_bwd_data_tma
op: conv_bwd_data
uses: [types.yaml, conv_common.yaml, split_k.yaml, conv_implicit.yaml, hopper.yaml, conv_tma.yaml]
