"""Everything that `generate` writes for a spec of CK instances."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tilewright import manifest
from tilewright.ck.shards import COMPILE_MIB, Shard, cost_of, listed_by_target, shards_of
from tilewright.ck.signature import Signature, signature_of
from tilewright.emit import census
from tilewright.emit.templates import render
from tilewright.model.family import Evaluator
from tilewright.model.target import Target
from tilewright.space.selection import Instance, Selection


@dataclass
class Listing:
    """What the factory returns for one interface: where each shard's instances stand in it."""

    count: int = 0
    places: dict[Shard, list[int]] = field(default_factory=dict)


def render_ck_sources(selection: Selection) -> dict[str, bytes]:
    name, listed = selection.spec.name, listed_by_target(selection)
    # The longest compile starts first, so that none is left running alone at the end.
    shards = sorted(shards_of(name, listed), key=lambda shard: (-shard.seconds, shard.name))
    processors = {target.processor for target in listed}
    files = {}
    for shard in shards:
        files[f"src/include/{shard.header}"] = render_instances(shard.instances)
        files[f"src/kernels/{shard.name}.cpp"] = render(
            "ck/shard.cpp.j2", shard=shard, is_restricted=set(shard.group.processors) != processors
        )
    headers = sorted({shard.group.signature.interface.header for shard in shards})
    files[f"src/include/{name}.hpp"] = render(
        "ck/factory.hpp.j2", name=name, headers=headers, listings=_listings(shards)
    )
    files["src/library.cmake"] = render(
        "ck/library.cmake.j2", shards=shards, compile_mib=COMPILE_MIB
    )
    files["src/manifest.py"] = render("manifest.py.j2", name=name)
    files["CMakeLists.txt"] = render("CMakeLists.txt.j2", name=name)

    digest = hashlib.sha256(repr([target.name for target in listed]).encode())
    for path, content in files.items():
        digest.update(f"{path} {len(content)}\n".encode() + content)
    files[manifest.SOURCE_FILE] = manifest.encode_manifest(
        _manifest(name, digest.hexdigest()[:32], listed, shards)
    )
    files[census.FILE] = census.encode(census.census_of(selection))
    return files


def render_instances(instances: Sequence[Instance]) -> bytes:
    """A header that names each instance's type by its id. They are of one family."""
    return render(
        "ck/instances.hpp.j2",
        signature=signature_of(instances[0].family.name),
        instances=instances,
        at_run_time=list(filter(has_run_time_form, instances)),
    )


def has_run_time_form(instance: Instance) -> bool:
    test = _run_time_test(signature_of(instance.family.name))
    return bool(test and all(test(instance.target, instance.params)))


@cache
def _run_time_test(signature: Signature) -> Evaluator | None:
    form = signature.run_time
    return signature.family.evaluator([form.rule.check]) if form else None


def _listings(shards: Sequence[Shard]) -> dict[str, Listing]:
    members: dict[str, list[tuple[float, str, str, Shard, int]]] = {}
    for shard in shards:
        for index, each in enumerate(shard.instances):
            (rank,) = _rank(shard.group.signature)(each.target, each.params)
            members.setdefault(shard.group.interface, []).append(
                (-rank, each.id, shard.name, shard, index)
            )
    listings = {}
    for interface, ranked in sorted(members.items()):
        listing = listings[interface] = Listing(len(ranked))
        for place, (*_, shard, index) in enumerate(sorted(ranked)):
            listing.places.setdefault(shard, [0] * len(shard.instances))[index] = place
    return listings


@cache
def _rank(signature: Signature) -> Evaluator:
    assert signature.family.rank
    return signature.family.evaluator([signature.family.rank])


def _manifest(
    name: str, source_id: str, listed: dict[Target, list[Instance]], shards: Sequence[Shard]
) -> manifest.Manifest:
    shard_of = {
        (instance.id, processor): shard
        for shard in shards
        for instance in shard.instances
        for processor in shard.group.processors
    }
    return {
        "version": manifest.VERSION,
        "name": name,
        "kind": manifest.CK_KIND,
        "source_id": source_id,
        "build_id": None,
        "library": f"lib{name}.a",
        "targets": [
            {key: getattr(target, key) for key in ("name", "slug", "architecture", "fp8")}
            for target in listed
        ],
        "instances": [
            _row(instance, shard_of[instance.id, target.processor])
            for target, instances in listed.items()
            for instance in instances
        ],
        "helpers": [],
    }


def _row(instance: Instance, shard: Shard) -> dict[str, Any]:
    cost = cost_of(instance)
    return {
        "id": instance.id,
        "op": instance.family.constants["op"],
        "family": instance.family.name,
        "target": instance.target.name,
        "params": instance.params,
        "threads": cost.threads,
        "lds_bytes": cost.lds_bytes,
        "kernels": cost.kernels,
        "header": shard.header,
        "function": shard.function,
        "hiprtc": has_run_time_form(instance),
    }
