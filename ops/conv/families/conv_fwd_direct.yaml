# Forward convolution, for filters that fit in LDS.
version: 1
family: conv_fwd_direct
op: conv_fwd
uses: [types.yaml, conv_common.yaml, matrix_unit.yaml, conv_direct.yaml]
