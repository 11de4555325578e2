"""Generates and builds a library, of native instances or of CK's.

A build runs CMake, and publishes the result only once all of it is there.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from tilewright import manifest
from tilewright.building.build_tree import BuildTree, Limits, check_path, open_tree
from tilewright.building.estimate import Estimate, estimate_native
from tilewright.building.parts import SUFFIX, Parts, Share, encode_part
from tilewright.building.shortcut import Shortcut, Summary
from tilewright.building.toolchain import compile_command, require_program, version_of
from tilewright.ck import holds_ck
from tilewright.ck import toolchain as ck_toolchain
from tilewright.ck.estimate import estimate_ck
from tilewright.ck.headers import find_headers
from tilewright.ck.sources import render_ck_sources
from tilewright.emit.folder import write_if_changed
from tilewright.emit.generate import render_native_sources
from tilewright.emit.templates import render
from tilewright.space.selection import Selection


def render_sources(selection: Selection) -> dict[str, bytes]:
    return (render_ck_sources if holds_ck(selection) else render_native_sources)(selection)


def estimate_build(selection: Selection, limits: Limits, machines: int = 1) -> Estimate:
    return (estimate_ck if holds_ck(selection) else estimate_native)(selection, limits, machines)


def build(
    selection: Selection, directory: Path, limits: Limits, shortcut: Shortcut | None = None
) -> Summary:
    sources = _sources(selection, directory)
    if holds_ck(selection):
        find_headers()
    else:
        _compilers(selection)
    with open_tree(directory) as tree:
        tree.folder.sync("sources", sources)
        tree.make(limits)
        summary = _publish(tree, selection.spec.name)
        if shortcut:
            shortcut.leave(selection.spec, tree, summary)
    return summary


def build_part(selection: Selection, directory: Path, limits: Limits, share: Share) -> Summary:
    sources, name = _sources(selection, directory), selection.spec.name
    compilers = _toolchain_versions(selection)
    library = json.loads(sources[manifest.SOURCE_FILE])
    shards = share.cmake_lists(library)
    file = f"{name}.{share.number}-of-{share.of}{SUFFIX}"
    with open_tree(directory) as tree:
        tree.folder.sync("sources", sources)
        write_if_changed(tree.path / "share.cmake", render("list.cmake.j2", lists=shards))
        tree.make(limits, share=tree.path / "share.cmake")
        part = encode_part(library, share, tree.path / f"CMakeFiles/{name}.tilewright", compilers)
        tree.folder.sync(f"part {share}", {file: part})
    return {"part": file, "shards": sum(map(len, shards.values()))}


def merge(selection: Selection, directory: Path, limits: Limits, parts: Parts) -> Summary:
    """This compiles only the host code."""
    sources = _sources(selection, directory)
    library = json.loads(sources[manifest.SOURCE_FILE])
    parts.check(library)
    with open_tree(directory) as tree:
        parts.unpack(library, tree.path / ".merged")
        tree.folder.sync("sources", sources)
        tree.make(limits, merged=tree.path / ".merged")
        return _publish(tree, selection.spec.name)


def _sources(selection: Selection, directory: Path) -> dict[str, bytes]:
    """Whatever stands in a build's way fails now, before the folder is touched."""
    check_path(directory)
    require_program("cmake")
    require_program("c++")
    return render_sources(selection)


def _compilers(selection: Selection) -> list[str]:
    cxx = require_program("c++")
    return [
        compile_command(target.backend, target.architecture, target.generation, cxx)[0]
        for target, found in selection.points.items()
        if found
    ]


def _toolchain_versions(selection: Selection) -> list[str]:
    """What the machines of a split build must agree on, beside the sources."""
    if not holds_ck(selection):
        return list(dict.fromkeys(map(version_of, _compilers(selection))))
    headers, digest = find_headers(), hashlib.sha256()
    for path in sorted(headers.ck.glob("ck/**/*.hpp")):
        digest.update(path.read_bytes())
    architectures = [target.architecture for target, found in selection.points.items() if found]
    clang = ck_toolchain.compile_command(headers, architectures)[0]
    return [version_of(clang), f"CK's headers {digest.hexdigest()[:12]}"]


def _publish(tree: BuildTree, name: str) -> Summary:
    built = manifest.read_manifest(tree.path / name / manifest.FILE)
    packs = [target["pack"] for target in built["targets"] if "pack" in target]
    products = [*packs, built["library"], "manifest.py", manifest.FILE]
    tree.folder.sync(
        "products", {file: (tree.path / name / file).read_bytes() for file in products}
    )
    return {
        "library": built["library"],
        "targets": [target["name"] for target in built["targets"]],
        "instances": len(built["instances"]),
    }
