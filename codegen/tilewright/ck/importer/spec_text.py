"""Imported instances as a short spec: defaults are left out, and like entries share a line."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from tilewright.ck.importer.importing import USUAL_TARGET, Verdict, cdna_targets
from tilewright.errors import Place
from tilewright.model.axis import Value
from tilewright.model.family import Family, Params

HEADING = "# Written by tilewright import-ck."

# For each axis its values, or none where the instances follow a derived default.
Box = tuple[tuple[Value, ...], ...]


def spec_text(verdicts: Iterable[Verdict]) -> str:
    found: dict[tuple[Family, tuple[str, ...]], list[tuple[Params, Place]]] = {}
    for verdict in verdicts:
        for family, params, targets in verdict.instances:
            found.setdefault((family, targets), []).append((params, verdict.place))
    everywhere = tuple(target.name for target in cdna_targets())
    entries = [
        (place, entry if targets == everywhere else f"{entry}, targets: [{', '.join(targets)}]")
        for (family, targets), rows in found.items()
        for place, entry in _entries(family, rows)
    ]
    needed = sorted({USUAL_TARGET if USUAL_TARGET in valid else valid[-1] for _, valid in found})
    lines = [HEADING, "version: 1", "name: ck_instances", f"targets: [{', '.join(needed)}]"]
    lines.append("instances:")
    file = None
    for place, entry in sorted(entries):
        if place.file != file:
            file = place.file
            lines.append(f"  # {json.dumps(file)}")
        lines.append(f"  - {{{entry}}}  # line {place.line}")
    return "\n".join(lines) + "\n"


def _entries(family: Family, rows: list[tuple[Params, Place]]) -> Iterator[tuple[Place, str]]:
    derived = {name: default for name, default in family.defaults.items() if default.names}
    fixed = {name: default for name, default in family.defaults.items() if not default.names}
    constant = dict(zip(fixed, family.evaluator(fixed.values())(None, {}), strict=True))
    evaluate = family.evaluator(derived.values())
    boxes: dict[Box, Place] = {}
    for params, place in rows:
        usual = dict(zip(derived, evaluate(None, params), strict=True))
        box: Box = tuple([() if usual.get(n) == params[n] else (params[n],) for n in family.axes])
        boxes.setdefault(box, place)
    # A row's uses differ in these axes. Rows with other tiles stay apart.
    for index, name in reversed(list(enumerate(family.axes))):
        if name in constant or name in ("dtype", "layout", "pipeline"):
            boxes = _merged_along(boxes, index)
    for box, place in boxes.items():
        fields = [f"family: {family.name}", "preset: derived"]
        for axis, values in zip(family.axes.values(), box, strict=True):
            if values and values != (constant.get(axis.name),):
                words = ", ".join(str(value) for value in axis.values if value in values)
                fields.append(f"{axis.name}: {words if len(values) == 1 else f'[{words}]'}")
        yield place, ", ".join(fields)


def _merged_along(boxes: dict[Box, Place], index: int) -> dict[Box, Place]:
    alike: dict[Box, list[Box]] = {}
    for box in boxes:
        alike.setdefault(box[:index] + box[index + 1 :], []).append(box)
    return {
        (*rest[:index], tuple(sorted(v for box in group for v in box[index])), *rest[index:]): min(
            boxes[box] for box in group
        )
        for rest, group in alike.items()
    }
