# Backward data, depthwise, for the common filters.
version: 1
family: conv_bwd_data_strips
op: conv_bwd_data
uses: [types.yaml, conv_common.yaml, conv_per_channel.yaml, conv_strips.yaml]
