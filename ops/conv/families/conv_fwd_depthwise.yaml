# Forward convolution, with one channel in each group.
version: 1
family: conv_fwd_depthwise
op: conv_fwd
uses: [types.yaml, conv_common.yaml, conv_per_channel.yaml, conv_depthwise.yaml]
