# Forward convolution, depthwise, for the common filters.
version: 1
family: conv_fwd_strips
op: conv_fwd
uses: [types.yaml, conv_common.yaml, conv_per_channel.yaml, conv_strips.yaml]
