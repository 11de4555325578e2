"""Groups CK instances into the files that are compiled as one."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tilewright.ck import is_ck
from tilewright.ck.signature import Signature, signature_of
from tilewright.emit.shards import shard_by_hash
from tilewright.errors import SpecError
from tilewright.model.expression import parse_expression
from tilewright.model.family import Evaluator, Family
from tilewright.model.target import Target
from tilewright.space.selection import Instance, Selection

HEADER_SECONDS = 10  # for CK's headers and common templates, anew for the host and each target
# Of a family's `compile_seconds`, which are rough CPU seconds for one target.
MAX_SHARD_SECONDS = 150
COMPILE_MIB = 3072

_FP8 = re.compile(r"\b(b?f8)_t\b")


class Group(NamedTuple):
    """The instances that one function can add to a list."""

    signature: Signature
    interface: str
    processors: tuple[str, ...]
    fp8: str  # the encoding that the source selects, if it uses any


class Cost(NamedTuple):
    threads: int
    lds_bytes: int
    kernels: int
    compile_seconds: float


@dataclass(eq=False)
class Shard:
    library: str
    name: str
    group: Group
    instances: list[Instance]

    @property
    def header(self) -> str:
        return f"{self.library}/{self.name}.hpp"

    @property
    def function(self) -> str:
        return f"add_{self.library}_{self.name}_instances"

    @property
    def seconds(self) -> float:
        return sum(cost_of(instance).compile_seconds for instance in self.instances)

    def build_seconds(self, targets: int) -> float:
        return HEADER_SECONDS * (1 + targets) + self.seconds * len(self.group.processors)


@cache
def _costs(family: Family) -> Evaluator:
    return family.evaluator(parse_expression(name, family.place) for name in Cost._fields)


def cost_of(instance: Instance) -> Cost:
    return Cost(*_costs(instance.family)(instance.target, instance.params))


def fp8_encoding(instance: Instance) -> str:
    """CK's f8_t is one type in a whole source file, and FNUZ unless the file asks for OCP."""
    if {"f8", "bf8"}.isdisjoint(instance.params.values()):
        return ""
    return "ocp" if instance.target.fp8 == "ocp" else "fnuz"


def listed_by_target(selection: Selection) -> dict[Target, list[Instance]]:
    """The instances of each target that has any. They must all be CK's."""
    entries = selection.spec.entries
    for entry in entries:
        if is_ck(entry.choices[0].family) != is_ck(entries[0].choices[0].family):
            raise SpecError(
                entry.place,
                "CK's instances and native ones make different kinds of library; give each a spec",
            )
    return {t: list(selection.instances(t)) for t, found in selection.points.items() if found}


def shards_of(library: str, listed: dict[Target, list[Instance]]) -> Iterator[Shard]:
    same: dict[tuple[str, str], list[Instance]] = {}
    for instance in (each for instances in listed.values() for each in instances):
        same.setdefault((instance.id, fp8_encoding(instance)), []).append(instance)
    groups: dict[Group, dict[str, Instance]] = {}
    for (instance_id, fp8), on_targets in same.items():
        instance = min(on_targets, key=lambda each: each.target.name)
        signature = signature_of(instance.family.name)
        arguments = ", ".join(signature.interface.arguments(instance.params).values())
        interface = _FP8.sub(rf"\1_{fp8}_t", f"{signature.interface.name}<{arguments}>")
        processors = tuple(sorted({each.target.processor for each in on_targets}))
        groups.setdefault(Group(signature, interface, processors, fp8), {})[instance_id] = instance

    for group, members in groups.items():
        params = next(iter(members.values())).params
        mark = hashlib.sha256(repr(group[1:]).encode()).hexdigest()[:8]
        stem = f"{group.signature.family.name}_{params['dtype']}_{params['layout']}_{mark}"
        seconds = {name: cost_of(each).compile_seconds for name, each in members.items()}
        for bits, ids in shard_by_hash(list(members), MAX_SHARD_SECONDS, seconds.__getitem__):
            name = f"{stem}_{bits}".rstrip("_")
            yield Shard(library, name, group, [members[each] for each in ids])
