"""The results of `bench`, set against a target's peak rates."""

from __future__ import annotations

import csv
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.errors import Place, SpecError
from tilewright.inspection.report import Report, is_emulated
from tilewright.text_file import read_lines


class Result(NamedTuple):
    name: str
    instance: str
    us: float
    tflops: float | None  # None for an op that does not count its operations
    gbps: float


def _number(cell: object) -> float:
    return float(str(cell).replace(",", "."))


def read_results(path: Path) -> list[Result]:
    lines = [line for line in read_lines(path) if line.strip(",; \t\r\n")]
    try:
        if lines and lines[0].lstrip().startswith("["):
            records = json.loads("".join(lines))
        else:
            separator = max(",;\t", key="".join(lines[:1]).count)
            records = list(csv.DictReader(lines, delimiter=separator))
        results = [
            Result(
                str(record["name"]),
                str(record["instance"]),
                _number(record["us"]),
                None if record["tflops"] in (None, "") else _number(record["tflops"]),
                _number(record["gbps"]),
            )
            for record in records
        ]
    except (ValueError, KeyError, TypeError, RecursionError, csv.Error):
        results = []
    if not results:
        raise SpecError(
            Place(str(path)),
            "expected the rows of `tilewright bench --format json` or `--format csv`, each with "
            + ", ".join(Result._fields),
        )
    for result in results:
        rates = (result.tflops, result.gbps, result.us + 1)
        if not all(rate is None or 0 < rate < math.inf for rate in rates):
            raise SpecError(Place(str(path)), f"{result.name}: a time or a rate is not positive")
    return results


def roofline(
    series: Mapping[str, Sequence[Result]], report: Report, tflops: float | None, gbps: float | None
) -> dict[str, Any]:
    """Of the report's targets, the one that has the most of the timed instances."""
    results = [result for each in series.values() for result in each]
    timed = {result.instance for result in results}
    having = [row["target"] for row in report.rows if row["id"] in timed]
    if not having:
        raise SpecError(Place("--bench"), "none of the timed instances is in this report")
    target = max(report.limits, key=lambda name: (having.count(name), not is_emulated(name)))

    def roof(rate: str, given: float | None) -> dict[str, Any]:
        if given:
            return {"rate": given, "source": "given"}
        nominal = (report.limits[target] or {}).get(rate, 0)
        best = max(getattr(result, rate) or 0 for result in results)
        if is_emulated(target) or best > nominal:
            return {"rate": best, "source": "best measured"}
        return {"rate": nominal, "source": "nominal"}

    return {
        "target": target,
        "emulated": is_emulated(target),
        "tflops": roof("tflops", tflops),
        "gbps": roof("gbps", gbps),
        "series": [
            {"name": name, "results": [result._asdict() for result in each]}
            for name, each in series.items()
        ],
    }
