"""Of the tiles that a library lacks, which are valid, and which rule refuses each of the others."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from typing import Any

from tilewright.errors import Place, SpecError
from tilewright.model.axis import Value
from tilewright.model.catalog import Catalog
from tilewright.model.family import Box, Family
from tilewright.model.target import Target, Targets
from tilewright.space.search import Search

AXES = ("tile_m", "tile_n")
_MOST_TILES, _MOST_REFUSALS = 1024, 200_000
_PLACE = Place("report")


def tile_maps(
    rows: Iterable[dict[str, Any]], catalog: Catalog, targets: Targets
) -> list[dict[str, Any]]:
    """For each target, family and type. A tile is [m, n, the refusing rule or None]."""
    present: dict[tuple[str, str, Value | None], set[tuple[Value, ...]]] = {}
    axes: dict[str, set[str]] = {}
    for row in rows:
        params = row["params"]
        if all(axis in params for axis in AXES):
            key = (row["target"], row["family"], params.get("dtype"))
            axes[row["family"]] = {*params}
            present.setdefault(key, set()).add(tuple(params[axis] for axis in AXES))
    searches: dict[tuple[str, Value | None], Search] = {}
    maps = []
    for (name, family_name, dtype), tiles in present.items():
        verdicts: dict[tuple[Value, ...], str | None] = dict.fromkeys(sorted(tiles))
        # A folder does not carry its spec's own families and targets.
        if family_name in catalog.names() and name.partition(":")[0] in targets.names():
            family, target = catalog.find(family_name, _PLACE), targets.find(name, _PLACE)
            if family.axes.keys() >= axes[family_name]:  # else a custom one has taken its name
                if (family_name, dtype) not in searches:
                    box = Box({} if dtype is None else {"dtype": (dtype,)})
                    searches[family_name, dtype] = Search(family, box, _PLACE)
                _add_missing(verdicts, family, target, searches[family_name, dtype])
        listed = [[*tile, rule] for tile, rule in verdicts.items()]
        maps.append({"target": name, "family": family_name, "dtype": dtype, "tiles": listed})
    return maps


def _add_missing(
    verdicts: dict[tuple[Value, ...], str | None], family: Family, target: Target, search: Search
) -> None:
    sizes = [family.axes[axis].values for axis in AXES]
    is_open = not any(family.axes[axis].default for axis in AXES)
    if not is_open or len(sizes[0]) * len(sizes[1]) > _MOST_TILES:
        return
    for tile in product(*sizes):
        if tile not in verdicts:
            try:
                rule = search.obstacle(target, dict(zip(AXES, tile, strict=True)), _MOST_REFUSALS)
            except SpecError:  # too long a search: the map leaves the tile blank
                continue
            verdicts[tile] = rule and f"{rule.name}: {rule.why}"
