# A convolution's backward weight pass, with one channel in each group.
version: 1
family: conv_bwd_weight_depthwise
op: conv_bwd_weight
uses: [types.yaml, conv_common.yaml, conv_per_channel.yaml, conv_depthwise.yaml]
