"""Compiles shards as a build does, but one by one and with no cache, so each has its own cost."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import NamedTuple

from amd_disassembly import Code, disassemble
from process_cost import Cost, measure
from tilewright import paths
from tilewright.building.resources import READERS, Resources
from tilewright.building.toolchain import compile_command
from tilewright.emit.generate import render_shard
from tilewright.emit.kernels import Shard


class Compiled(NamedTuple):
    cost: Cost
    resources: dict[str, Resources]  # by id; empty after a failure, and on an emulated target
    code: dict[str, Code]  # likewise, and only if it was asked for on AMD


def compile_shard(shard: Shard, with_code: bool = False) -> Compiled:
    target = shard.kernels[0].instance.target
    command = compile_command(target.backend, target.architecture, target.generation, "c++")
    with tempfile.TemporaryDirectory() as scratch:
        source, image = Path(scratch, "shard.hpp"), Path(scratch, "shard.co")
        source.write_bytes(render_shard("benchmark", shard))
        cost = measure(*command, *paths.INCLUDE_OPTIONS, source, "-o", image)
        read = READERS.get(target.backend)
        resources = read(image.read_bytes()) if read and cost.succeeded else {}
        wanted = with_code and resources and target.backend == "hip"
        return Compiled(cost, resources, disassemble(image, command[0]) if wanted else {})
