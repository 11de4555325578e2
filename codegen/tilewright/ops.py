"""The package of the built-in ops' Python files, such as `tilewright.ops.NAME.frontend`."""

from tilewright import paths

__path__ = [str(paths.OPS)]
