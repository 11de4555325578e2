# A convolution's backward data pass, with one channel in each group.
version: 1
family: conv_bwd_data_depthwise
op: conv_bwd_data
uses: [types.yaml, conv_common.yaml, conv_per_channel.yaml, conv_depthwise.yaml]
