"""Migrates the names of release 0.1.0 that users' family files and specs hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from tilewright import paths
from tilewright.model.document import Node, read_document
from tilewright.model.expression import Expression, parse_expression
from tilewright.model.family_layers import (
    MERGED,
    NAMING_KEYS,
    Layer,
    split_layers,
    with_names_replaced,
)


@cache
def _table() -> dict[str, Node]:
    return read_document(paths.FAMILIES / "released.yaml").fields(["parts", "moved", "renamed"])


def is_released_part(name: str) -> bool:
    return name in _table()["parts"].mapping()


@cache
def released_part(name: str) -> tuple[list[Path], Layer]:
    """Today's files that hold its entries, and those entries under their released names."""
    path, layer = _successor(name)
    files = [path]
    sections = {key: dict(layer[key].mapping()) for key in MERGED if key in layer}
    for move in (node.mapping() for node in _table()["moved"].items()):
        entries = [
            (key, word.text()) for key in MERGED if key in move for word in move[key].words()
        ]
        if move["to"].text() == name:
            for key, entry in entries:
                del sections[key][entry]
        elif move["from"].text() == name:
            path, holder = _successor(move["to"].text())
            files.append(path)
            for key, entry in entries:
                sections.setdefault(key, {})[entry] = holder[key].mapping()[entry]
    place = _table()["parts"].place
    layer = layer | {key: Node(entries, place) for key, entries in sections.items()}
    old_names = {new.text(): old for old, new in _table()["renamed"].mapping().items()}
    return files, {key: _renamed(node, old_names) for key, node in layer.items()}


def with_todays_names(condition: Expression, scope: Collection[str]) -> Expression:
    """For a family with this scope, which may have a released name itself."""
    lacking = [name for name in condition.names if name not in scope]
    renamed = _table()["renamed"].mapping() if lacking else {}
    new_names = {
        old: renamed[old].text()
        for old in lacking
        if old in renamed and renamed[old].text() in scope
    }
    if not new_names:
        return condition
    return parse_expression(with_names_replaced(condition.text, new_names), condition.place)


@cache
def _successor(name: str) -> tuple[Path, Layer]:
    file, *inside = _table()["parts"].mapping()[name].text().split()
    folders = (paths.FAMILIES, *paths.op_family_folders())
    path = next(folder / file for folder in folders if (folder / file).is_file())
    layers = split_layers(read_document(path))
    layer = (layers.parts | layers.families)[inside[0]] if inside else layers.top
    # A released part said nothing about the families that used it, nor which of several ops.
    dropped = {*NAMING_KEYS, "uses", "with", "parts"}
    if "op" in layer and len(layer["op"].items()) > 1:
        dropped.add("op")
    return path, {key: node for key, node in layer.items() if key not in dropped}


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    if isinstance(node.value, str):
        return replace(node, value=with_names_replaced(node.value, names))
    if isinstance(node.value, list):
        return replace(node, value=[_renamed(item, names) for item in node.value])
    entries = {names.get(key, key): _renamed(item, names) for key, item in node.value.items()}
    return replace(node, value=entries)
