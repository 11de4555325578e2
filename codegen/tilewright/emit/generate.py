"""Everything that `generate` writes. The bytes depend only on the spec and the targets."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from tilewright import manifest
from tilewright.emit import census
from tilewright.emit.folder import Folder
from tilewright.emit.kernels import Kernel, Shard, TargetKernels
from tilewright.emit.planners import custom_sources, host_sources, render_planners
from tilewright.emit.table import declarations_in, epilogues_in, ops_in, render_table
from tilewright.emit.templates import render
from tilewright.space.selection import Selection


def render_native_sources(selection: Selection) -> dict[str, bytes]:
    """The files by their paths in the output folder. Nothing is written yet."""
    spec = selection.spec
    targets = [
        TargetKernels(target, selection.instances(target), spec.catalog)
        for target, found in selection.points.items()
        if found
    ]
    files = {
        f"src/kernels/{each.target.slug}/{shard.name}.hpp": render_shard(spec.name, shard)
        for each in targets
        for shard in each.shards
    }
    files["src/table.cpp"] = render_table(spec.name, targets, selection.tuning)
    ops, declarations = ops_in(targets), list(declarations_in(targets))
    planners, custom = render_planners(ops), custom_sources(ops)
    files |= {f"src/{name}": text for name, text in planners.items()}
    files |= {f"src/ops/{name}": text for name, text in custom.items()}
    kernels = (kernel for each in targets for kernel in each.instances)
    fused = dict.fromkeys((k.instance.family.op, k.epilogue) for k in kernels if k.epilogue)
    files[f"src/include/{spec.name}.h"] = render(
        "library.h.j2", name=spec.name, declarations=declarations, epilogues=fused
    )
    planner_texts = [*planners.values(), *(custom[n] for n in host_sources(ops) if n in custom)]
    files["src/library.cmake"] = render(
        "library.cmake.j2",
        targets=targets,
        planners_id=hashlib.sha256(b"".join(planner_texts)).hexdigest()[:8],
        compile_mib=max(shard.family.compile_mib for each in targets for shard in each.shards),
    )
    files["src/manifest.py"] = render("manifest.py.j2", name=spec.name)
    files["CMakeLists.txt"] = render("CMakeLists.txt.j2", name=spec.name)

    digest = hashlib.sha256("".join(map(repr, declarations)).encode())
    for path, content in files.items():
        digest.update(f"{path} {len(content)}\n".encode() + content)
    files[manifest.SOURCE_FILE] = manifest.encode_manifest(
        _manifest(spec.name, digest.hexdigest()[:32], targets)
    )
    files[census.FILE] = census.encode(census.census_of(selection))
    return files


def render_shard(library: str, shard: Shard) -> bytes:
    target = shard.kernels[0].instance.target
    return render("shard.hpp.j2", name=library, target=target, shard=shard)


def write_sources_and_manifest(folder: Folder, sources: dict[str, bytes]) -> int:
    """Returns how many files changed. A build of these very sources keeps its manifest."""
    built = folder.path / manifest.FILE
    # The source id, which the first lines hold, names all the rest.
    header = sources[manifest.SOURCE_FILE].partition(b'"build_id"')[0]
    is_built = built.is_file() and built.read_bytes().startswith(header + b'"build_id": "')
    unbuilt = {name: sources[f"src/{name}"] for name in (manifest.FILE, "manifest.py")}
    folder.check_free(unbuilt)
    written = folder.sync("sources", sources)
    if not is_built or not (folder.path / "manifest.py").is_file():
        written += folder.sync("products", unbuilt)
    return written


def _manifest(name: str, source_id: str, targets: Sequence[TargetKernels]) -> manifest.Manifest:
    return {
        "version": manifest.VERSION,
        "name": name,
        "source_id": source_id,
        "build_id": None,
        "library": f"lib{name}.so",
        "targets": [
            {
                "name": each.target.name,
                "slug": each.target.slug,
                "backend": each.target.backend,
                "architecture": each.target.architecture,
                "generation": each.target.generation,
                "fp8": each.target.fp8,
                "pack": manifest.pack_name(name, each.target),
                "shards": [shard.name for shard in each.shards],
            }
            for each in targets
        ],
        "own_ops": [op.to_json() for op in declarations_in(targets)],
        "epilogues": {each.name: each.to_json() for each in epilogues_in(targets)},
        "instances": [_row(kernel) for each in targets for kernel in each.instances],
        "helpers": [_row(kernel) for each in targets for kernel in each.helpers],
    }


def _row(kernel: Kernel) -> dict[str, Any]:
    instance_id, family, target, params = kernel.instance
    return {
        "id": instance_id,
        "op": family.constants["op"],
        "family": family.name,
        "target": target.name,
        "params": params,
        "threads": kernel.threads,
        "lds_bytes": kernel.lds_bytes,
        "shard": kernel.shard,
    }
