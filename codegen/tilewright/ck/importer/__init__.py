"""From Composable Kernel's hand-written instance lists to a spec."""
