"""src/census.json: what `report` needs of a spec, for a folder that has left its spec behind."""

from __future__ import annotations

import json
from typing import Any

from tilewright.model.target import Target
from tilewright.space.selection import Selection

FILE = "src/census.json"
VERSION = 1

Census = dict[str, Any]


def limits_of(target: Target) -> dict[str, Any]:
    return {
        "backend": target.backend,
        "registers": target.registers,
        "lds_bytes": target.lds_bytes,
        "tflops": target.matrix_rate * target.compute_units / 1000,
        "gbps": target.memory_rate,
    }


def census_of(selection: Selection) -> Census:
    """Each target's limits and rates, and what each rule removed."""
    return {
        "version": VERSION,
        "targets": {target.name: limits_of(target) for target in selection.points},
        "removed": [[*key, count] for key, count in sorted(selection.removed.items()) if count],
    }


def encode(census: Census) -> bytes:
    """With a line for each rule."""
    return json.dumps(census).replace('], ["', '],\n ["').encode() + b"\n"
