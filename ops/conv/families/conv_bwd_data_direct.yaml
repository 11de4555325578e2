# Backward data, for filters that fit in LDS.
version: 1
family: conv_bwd_data_direct
op: conv_bwd_data
uses: [types.yaml, conv_common.yaml, matrix_unit.yaml, conv_direct.yaml]
