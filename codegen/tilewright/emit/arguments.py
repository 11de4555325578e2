"""Encloses the kernel of an op with `arguments` in a namespace that holds its `Arguments`."""

from __future__ import annotations

import re

from tilewright.emit.templates import render
from tilewright.model.op import Op
from tilewright.space.selection import Instance

_DIRECTIVE = re.compile(r"\s*#\s*(include|if|endif)")


def enclosed(source: str, op: Op, instance: Instance) -> str:
    """Instances share a file, so without the namespace their helper functions would clash."""
    lines = source.split("\n")
    start = _after_includes(lines)
    dtype = instance.params["dtype"]
    assert op.declared
    launch, chosen = instance.family.launch, op.declared.chosen_by(instance.params)
    # Where the target's f8 is FNUZ, no type of a kernel stands for OCP's.
    names = {"dtype": dtype, "out_dtype": instance.params.get("out_dtype", dtype), "f8_ocp": "u8"}
    types = {
        tensor.name: "u8"
        if tensor.chooser and tensor.chooser not in chosen
        else tensor.dtype_for(chosen)
        for tensor in op.declared.tensors
    }
    return render(
        "arguments.hpp.j2",
        id=instance.id,
        op=op,
        mapped=[op.declared.tensors[n] for key, n in op.mappable.items() if key in launch],
        types={tensor: names.get(name, name) for tensor, name in types.items()},
        head=lines[:start],
        body="\n".join(lines[start:]).removesuffix("\n"),
    ).decode()


def _after_includes(lines: list[str]) -> int:
    """The first line that follows every #include and the conditions around it."""
    start = depth = 0
    pending = False
    for number, line in enumerate(lines, 1):
        if directive := _DIRECTIVE.match(line):
            depth += {"if": 1, "endif": -1}.get(directive[1], 0)
            pending |= directive[1] == "include"
            if pending and depth == 0:
                start, pending = number, False
    return start
