"""Workload files: a CSV row or a MIOpenDriver line for each problem. See docs/workloads.md."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tilewright.errors import Place, SpecError
from tilewright.text_file import read_lines
from tilewright.tuning.cells import (
    Cells,
    Defaults,
    check_columns,
    columns_of,
    is_header,
    is_remark,
    whole_number,
)
from tilewright.tuning.miopen import read_commands
from tilewright.tuning.rows import Note, WorkloadRow, limited, some_of

__all__ = ["Defaults", "read_problem", "read_workload"]

_TITLE_LINES = 100


def _ignore(_: str) -> None:
    pass


def read_workload(
    path: Path, *defaults: Defaults, named_at: Place | None = None, note: Note = _ignore
) -> list[WorkloadRow]:
    """With several defaults, a CSV row stands for each problem that they make of it.

    `note` hears of what looks like a problem and is passed over.
    """
    file, rest = str(path), read_lines(path, named_at)
    start = list(islice(rest, _TITLE_LINES))
    own_ops = defaults[0].own_ops if defaults else ()
    # The header decides, since a CSV file may quote a command as a row's source.
    for index, line in enumerate(start):
        for separator in ",;\t|":
            names = [_column(cell) for cell in line.split(separator)]
            if is_header(names, own_ops):
                header = Place(file, index + 1)
                check_columns(list(filter(None, names)), header, own_ops)
                records = _records(header, names, separator, chain(start[index + 1 :], rest))
                rows = limited(_csv_rows(records, defaults, note))
                if not rows:
                    raise SpecError(header, "there are no rows under the header")
                return rows
    rows = limited(read_commands(chain(start, rest), file, note))
    if not rows:
        is_workbook = "".join(start).startswith("PK\3\4")
        raise SpecError(
            Place(file, 1),
            "this is a workbook; save it as CSV"
            if is_workbook
            else "found neither a MIOpenDriver conv command nor a header. A header names the "
            "columns m, n and k, or shape and axes, or n, c, h, w, k, y and x, between commas, "
            "semicolons or tabs"
            + "".join(f". For {op.name}: {', '.join(columns_of(op)[0])}" for op in own_ops),
        )
    return rows


def read_problem(
    typed: str | dict[str, str], place: Place, defaults: Defaults, note: Note = _ignore
) -> list[WorkloadRow]:
    """A MIOpenDriver command, or one row's cells by their columns."""
    if isinstance(typed, dict):
        check_columns(list(typed), place, defaults.own_ops)
        return _rows_of(Cells(typed, place), [defaults])
    rows = limited(read_commands(typed.splitlines(), place.file, note))
    if not rows:
        raise SpecError(place, f"{typed!r} is no MIOpenDriver conv command")
    return rows


def _rows_of(cells: Cells, defaults: Sequence[Defaults]) -> list[WorkloadRow]:
    return list(dict.fromkeys(row for d in defaults or [Defaults()] for row in cells.rows(d)))


def _column(cell: str) -> str:
    return "_".join(re.findall(r"[^\s\"'#\ufeff-]+", cell.lower()))


def _is_problem(cells: list[str], names: list[str]) -> bool:
    is_rule = not "".join(cells).strip("-:=`\x1a")  # or empty, a fence, or DOS's end of file
    if is_rule:
        return False
    return _column(cells[0]) != names[0] or list(map(_column, cells)) != names


class _Record(NamedTuple):
    names: list[str]
    cells: list[str]
    separator: str
    place: Place

    def rows(self, defaults: Sequence[Defaults]) -> list[WorkloadRow]:
        names, cells, separator, place = self
        if any(cell for i, cell in enumerate(cells) if i >= len(names) or not names[i]):
            raise SpecError(place, f"a cell lies under no column; quote any with {separator!r}")
        return _rows_of(Cells(dict(zip(names, cells, strict=False)), place), defaults)

    def is_valid(self, defaults: Sequence[Defaults]) -> bool:
        try:
            return bool(self.rows(defaults))
        except SpecError:
            return False

    def numbers(self) -> dict[str, int]:
        """A cell such as 4x4 gets -1, which is no column's sum."""
        return {
            name: -1 if (number := whole_number(cell)) is None else number
            for name, cell in zip(self.names, self.cells, strict=False)
            if cell[:1].isdigit() and not is_remark(name)
        }


def _csv_rows(
    records: Iterable[_Record], defaults: Sequence[Defaults], note: Note
) -> Iterator[WorkloadRow]:
    """A name may start like a comment, as in `#1`, or be `total`. The other cells decide."""
    passed: dict[str, list[Place]] = {}
    sums: Counter[str] = Counter()
    for record in records:
        first = record.cells[0].lower()
        if first.startswith("#"):
            uncommented = record._replace(cells=[first.lstrip("# "), *record.cells[1:]])
            is_valid = uncommented.is_valid(defaults)
            if not (is_valid and is_remark(record.names[0]) and first[1:2].isdigit()):
                if is_valid:
                    passed.setdefault("start with #", []).append(record.place)
                continue
        numbers = record.numbers()
        if first in ("total", "grand total") and (
            numbers.items() <= sums.items() or not record.is_valid(defaults)
        ):
            passed.setdefault("are totals", []).append(record.place)
            continue
        sums.update(numbers)
        yield from record.rows(defaults)
    for reason, places in passed.items():
        note(f"rows that {reason} are passed over: {some_of(places)}")


def _records(
    header: Place, names: list[str], separator: str, lines: Iterable[str]
) -> Iterator[_Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    place = Place(header.file, (header.line or 0) + 1)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if _is_problem(cells, names):
                yield _Record(names, cells, separator, place)
            place = Place(header.file, (header.line or 0) + reader.line_num + 1)
    except csv.Error as error:
        raise SpecError(place, f"broken CSV: {error}") from None
