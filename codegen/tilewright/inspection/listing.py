"""The instances of a spec or of a folder, as the rows of a manifest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tilewright import manifest
from tilewright.errors import Place
from tilewright.model.document import Node, split_words
from tilewright.model.expression import Expression
from tilewright.model.family import Evaluator, Family
from tilewright.model.spec import filters_for
from tilewright.space.row_filter import filter_rows
from tilewright.space.selection import Selection

Row = dict[str, Any]


class SpecListing:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    def count(self) -> int:
        return self.selection.count()

    def targets(self) -> list[str]:
        return [target.name for target, found in self.selection.points.items() if found]

    def names(self) -> list[str]:
        families = self.selection.families()
        names = (name for family in families for name in (*family.axes, *_derived_of(family)))
        return list(dict.fromkeys([*manifest.FIXED_COLUMNS, *names]))

    def keep(self, conditions: Sequence[str], place: Place) -> None:
        nodes = [Node(text, place) for text in conditions]
        self.selection.keep(filters_for(self.selection.families(), nodes))

    def rows(self, names: Sequence[str] = ()) -> Iterator[Row]:
        """With those of `names` that are derived values."""

        @cache
        def reader(family: Family) -> tuple[list[str], Evaluator]:
            derived = _derived_of(family)
            wanted = [name for name in names if name in derived]
            return wanted, family.evaluator(derived[name] for name in wanted)

        for target in self.selection.points:
            for instance_id, family, _, params in self.selection.instances(target):
                row: Row = {
                    "id": instance_id,
                    "op": family.op.name if family.op else None,
                    "family": family.name,
                    "target": target.name,
                    "params": params,
                }
                if names:
                    wanted, evaluate = reader(family)
                    row["derived"] = dict(zip(wanted, evaluate(target, params), strict=True))
                yield row


def _derived_of(family: Family) -> dict[str, Expression]:
    launch = {name: family.launch[name] for name in ("threads", "lds_bytes") if family.launch}
    return family.derived | launch


class FolderListing:
    def __init__(self, directory: Path, targets: Sequence[str]) -> None:
        self.directory = directory
        self._rows = manifest.rows_on(directory, split_words(" ".join(targets)))

    def count(self) -> int:
        return len(self._rows)

    def targets(self) -> list[str]:
        return list(dict.fromkeys(row["target"] for row in self._rows))

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self._rows for name in manifest.values_of(row)))

    def keep(self, conditions: Sequence[str], place: Place) -> None:
        self._rows = filter_rows(self._rows, conditions, place)

    def rows(self, names: Sequence[str] = ()) -> Iterable[Row]:
        return self._rows


Listing = SpecListing | FolderListing
