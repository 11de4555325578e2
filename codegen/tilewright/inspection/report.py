"""The figures that a report shows. templates/report/ draws them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tilewright import __version__, manifest
from tilewright.building.estimate import compile_seconds, expected_shards
from tilewright.building.timings import shard_seconds
from tilewright.emit import census
from tilewright.errors import Place, TilewrightError
from tilewright.inspection.listing import Listing, Row, SpecListing
from tilewright.inspection.tiles import tile_maps
from tilewright.model.catalog import Catalog
from tilewright.model.target import Targets

MAX_INSTANCES = 500_000
_FIGURES = ("threads", "registers", "lds_bytes", "spills")


class Report:
    def __init__(self, listing: Listing) -> None:
        if listing.count() > MAX_INSTANCES:
            raise TilewrightError(
                f"a report holds at most {MAX_INSTANCES:,} instances, not {listing.count():,}; "
                "name fewer targets, or fewer values for some axes"
            )
        self.rows = list(listing.rows(_FIGURES))
        if isinstance(listing, SpecListing):
            spec = listing.selection.spec
            self._name, self._stage = spec.name, "spec"
            self._catalog, self._targets = spec.catalog, spec.targets
            self._census = census.census_of(listing.selection)
        else:
            library = manifest.read_manifest(listing.directory / manifest.FILE)
            self._name, self._stage = (
                library["name"],
                "built" if library["build_id"] else "generated",
            )
            self._catalog, self._targets = Catalog(), Targets()
            self._census = _read_census(listing.directory, library)
        self.limits = {name: self._census["targets"].get(name) for name in listing.targets()}
        self._costs = (
            self._costs_of_spec(listing)
            if isinstance(listing, SpecListing)
            else self._costs_of_folder(listing.directory, library)
        )

    def data(self) -> dict[str, Any]:
        axes = list(dict.fromkeys(axis for row in self.rows for axis in row["params"]))
        names = dict.fromkeys([*manifest.FIXED_COLUMNS[1:], *axes, *_FIGURES])
        values = list(map(_values_of, self.rows))
        removed = self._census["removed"]
        return {
            "name": self._name,
            "release": __version__,
            "stage": self._stage,
            "limits": self.limits,
            "ids": [row["id"] for row in self.rows],
            "columns": {name: _encoded(each.get(name) for each in values) for name in names},
            "removed": removed and [each for each in removed if each[0] in self.limits],
            "tiles": tile_maps(self.rows, self._catalog, self._targets),
            "costs": self._costs,
        }

    def _costs_of_spec(self, listing: SpecListing) -> list[Row]:
        return [
            _cost(target.name, target.backend, family.name, count, expected_shards(family, count))
            for target, found in listing.selection.points.items()
            for family, count in ((family, len(points)) for family, points in found.items())
            if family.template
        ]

    def _costs_of_folder(self, directory: Path, library: manifest.Manifest) -> list[Row]:
        if library.get("kind") == manifest.CK_KIND:  # the estimates are for native kernels
            return []
        timings = shard_seconds(directory)
        shards: dict[tuple[str, str], Counter[int]] = {}
        for row in [*library["instances"], *library["helpers"]]:
            shards.setdefault((row["target"], row["family"]), Counter())[row["shard"]] += 1
        targets = {target["name"]: target for target in library["targets"]}
        costs = []
        for (name, family), counts in shards.items():
            if name in self.limits:
                target = targets[name]
                cost = _cost(name, target["backend"], family, counts.total(), len(counts))
                taken = [timings.get((target["slug"], target["shards"][n])) for n in counts]
                if library["build_id"] and None not in taken:
                    cost["measured"] = sum(filter(None, taken))
                costs.append(cost)
        return costs


def is_emulated(target: str) -> bool:
    return target.startswith("emu-")


def _values_of(row: Row) -> Row:
    values = manifest.values_of(row)
    if "resources" in row and is_emulated(row["target"]):  # no compiler counted these
        del values["registers"], values["spills"]
    return values


def _cost(target: str, backend: str, family: str, kernels: int, shards: int) -> Row:
    seconds = compile_seconds(backend, shards, kernels)
    return {"target": target, "family": family, "kernels": kernels, "estimated": seconds}


def _encoded(values: Iterable[object]) -> dict[str, list[Any]]:
    """Each distinct value once, which keeps the page small and its filters quick."""
    numbers: dict[object, int] = {}
    codes = [numbers.setdefault(value, len(numbers)) for value in values]
    return {"values": list(numbers), "codes": codes}


def _read_census(directory: Path, library: manifest.Manifest) -> census.Census:
    """A library that was moved without its sources has only what built-in targets say."""
    path = directory / census.FILE
    if not path.exists():
        known, names = Targets(), (target["name"] for target in library["targets"])
        built_in = (name for name in names if name.partition(":")[0] in known.names())
        limits = {name: census.limits_of(known.find(name, Place(name))) for name in built_in}
        return {"targets": limits, "removed": None}
    with suppress(ValueError, KeyError, TypeError):
        content: census.Census = json.loads(path.read_bytes())
        if content["version"] == census.VERSION and {"targets", "removed"} <= content.keys():
            return content
    raise TilewrightError(
        f"{path} is damaged or of another release; generate the folder again, or report on its spec"
    )
