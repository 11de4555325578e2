"""An op that needs others brings them into the library."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from tilewright.errors import Place, SpecError, unknown
from tilewright.model.axis import Value
from tilewright.model.catalog import Catalog
from tilewright.model.family import Box, Family
from tilewright.model.program import evaluate
from tilewright.model.spec import Choice, Entry
from tilewright.space.search import decoder
from tilewright.space.selection import Selection, search_entry


class _Wanted(NamedTuple):
    op: str
    values: tuple[tuple[str, Value], ...]  # the type and the words of the instance that needs it
    place: Place


def add_needed_ops(selection: Selection) -> None:
    """Each comes with its default preset, unless the spec has it for that type and those words."""
    entries: dict[_Wanted, Entry] = {}
    for target, found in selection.points.items():
        met: set[_Wanted] = set()
        while pending := [each for each in _wanted_by(found) if each not in met]:
            met.update(pending)
            for wanted in dict.fromkeys(pending):
                if _is_served(wanted, found):
                    continue
                entry = _entry_for(wanted, selection.spec.catalog)
                for finding in search_entry(entry, [target]):
                    selection.add(finding)
                only = (entries.get(wanted, entry).processors or frozenset()) | {target.processor}
                entries[wanted] = replace(entry, processors=only)
    if entries:
        selection.spec = replace(
            selection.spec, entries=[*selection.spec.entries, *entries.values()]
        )


def _wanted_by(found: dict[Family, set[int]]) -> Iterator[_Wanted]:
    for family, points in found.items():
        if not (family.op and family.op.declared and family.op.needs):
            continue
        op = family.op.declared
        names = [name for name in ("dtype", *op.choices) if name in family.axes]
        instances = map(decoder(family), sorted(points))
        for values in dict.fromkeys(tuple((n, each[n]) for n in names) for each in instances):
            fixed = op.chosen_by(dict(values))
            left_open = [range(len(words)) for n, words in op.choices.items() if n not in fixed]
            others = [name for name in op.choices if name not in fixed]
            problems = [
                fixed | dict(zip(others, each, strict=True)) for each in product(*left_open)
            ]
            for other, (when, place) in family.op.needs.items():
                if any(evaluate(f"1 if {when} else 0", problem, place) for problem in problems):
                    yield _Wanted(other, values, place)


def _is_served(wanted: _Wanted, found: dict[Family, set[int]]) -> bool:
    return any(
        all(params.get(name, value) == value for name, value in wanted.values)
        for family, points in found.items()
        if family.constants["op"] == wanted.op
        for params in map(decoder(family), points)
        if not family.epilogue_of(params)
    )


def _entry_for(wanted: _Wanted, catalog: Catalog) -> Entry:
    if wanted.op not in catalog.ops:
        raise SpecError(wanted.place, unknown("op", wanted.op, catalog.ops))
    choices = []
    for family in catalog.of_op(wanted.op):
        values = {name: (value,) for name, value in wanted.values if name in family.axes}
        if all(value in family.axes[name].values for name, (value,) in values.items()):
            asked = Box(values, tuple(family.offered))
            choices.append(
                Choice(family, [box.narrowed(asked) for box in family.presets["default"]])
            )
    if not choices:
        spelt = ", ".join(f"{name}={value}" for name, value in wanted.values)
        raise SpecError(wanted.place, f"no family of {wanted.op} has {spelt}")
    return Entry(wanted.place, {}, choices)
