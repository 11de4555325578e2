"""The columns of a workload's CSV file, and the problems that one row's cells make."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tilewright.c_interface import MAX_RANK
from tilewright.declaration import Declaration, Number, out_dtypes_of
from tilewright.dtypes import SIZES
from tilewright.errors import Place, SpecError, unknown
from tilewright.model.op_file import built_in_ops
from tilewright.ops.conv.problems import Window
from tilewright.ops.conv.reference import ConvShape
from tilewright.ops.reduce.frontend import REDUCTIONS
from tilewright.tuning.rows import (
    DIRECTIONS,
    ConvRow,
    DeclaredRow,
    GemmRow,
    ReduceRow,
    Row,
    WorkloadRow,
    conv_rows,
)

GEMM, CONV_LAYOUTS = built_in_ops()["gemm"], built_in_ops()["conv_fwd"].variants
_COMMON = ("name", "op", "dtype", "out_dtype")
_REMARK = re.compile(r"(source|note|comment|remark|description|model|layer)s?|notes?_.*")
# The columns that tell each kind of row, and the others that it may have.
_GEMM = (("m", "n", "k"), ("batch", "layout"))
_REDUCE = (("shape", "axes"), ("reduction",))
_CONV = (
    ("n", "c", "h", "w", "k", "y", "x"),
    (
        *("d", "z", "groups", "layout", "direction"),
        *(f"{setting}_{axis}" for setting in ("pad", "stride", "dil") for axis in "dhw"),
    ),
)
_KINDS = (_GEMM, _REDUCE, _CONV)
_BUILT_IN = {"gemm": _GEMM, "reduce": _REDUCE, "conv": _CONV}

Columns = tuple[tuple[str, ...], tuple[str, ...]]

_PLAIN = re.compile(r"\+?([0-9]{1,15})(?:[.,]0+)?")
_GROUPED = re.compile(r"\+?([1-9][0-9]{0,2}([.,'\u2019\s])[0-9]{3}(?:\2[0-9]{3}){0,3})(?:[.,]00?)?")
_EITHER = re.compile(r"\+?[1-9][0-9]{0,2}[.,]000")
_TIMES = re.compile(r"[x\xd7*]")
_MAY_GROUP = re.compile(r"(?<![0-9.])[0-9]{1,3}[,\s][0-9]{3}(?![0-9])")


def whole_number(text: str) -> int | None:
    match = _GROUPED.fullmatch(text) or _PLAIN.fullmatch(text)
    return int(re.sub(r"\D", "", match[1])) if match else None


def is_remark(column: str) -> bool:
    return column == "name" or bool(_REMARK.fullmatch(column))


class Defaults(NamedTuple):
    """For what a CSV row leaves out."""

    dtype: str = "f16"
    channels_last: bool = True
    directions: tuple[str, ...] = DIRECTIONS
    gemm_layout: str = "rcr"
    reduction: str = "sum"
    out_dtype: str = ""
    own_ops: tuple[Declaration, ...] = ()  # that a row may be of
    own_out_dtypes: tuple[tuple[tuple[str, str], str], ...] = ()


def defaults_of_library(
    instances: Iterable[Mapping[str, Any]], own_ops: Iterable[Declaration] = ()
) -> Defaults:
    """The usual value of each column, unless the library lacks it and has just one other."""
    instances, own = list(instances), {op.name: op for op in own_ops}
    forms = {
        (row["op"], *(row["params"].get(axis) for axis in ("dtype", "layout", "reduction")))
        for row in instances
    }
    ops, dtypes, layouts, reductions = map(set, zip(*forms, strict=True))

    def one_of(built: set[str], valid: Iterable[str], usual: str) -> str:
        return next(iter(only)) if len(only := built.intersection(valid)) == 1 else usual

    return Defaults(
        one_of(dtypes, SIZES, "f16"),
        bool(layouts & {"nhwc", "ndhwc"}) or not layouts & {"nchw", "ncdhw"},
        tuple(way for way in DIRECTIONS if f"conv_{way}" in ops) or DIRECTIONS,
        one_of(layouts, GEMM.variants, "rcr"),
        one_of(reductions, REDUCTIONS, "sum"),
        own_ops=tuple(op for name, op in own.items() if name in ops),
        own_out_dtypes=tuple(out_dtypes_of(row for row in instances if row["op"] in own).items()),
    )


def columns_of(op: Declaration) -> Columns:
    needed = tuple(name for name in op.numbers if name not in op.usual)
    return needed or ("op",), tuple(op.usual)


def _kinds_with(own_ops: Sequence[Declaration]) -> list[Columns]:
    return [*_KINDS, *map(columns_of, own_ops)]


def is_header(names: Collection[str], own_ops: Sequence[Declaration]) -> bool:
    return any(all(name in names for name in needed) for needed, _ in _kinds_with(own_ops))


def check_columns(names: Sequence[str], place: Place, own_ops: Sequence[Declaration]) -> None:
    kinds = _kinds_with(own_ops)
    kinds = [kind for kind in kinds if set(names) >= set(kind[0])] or kinds
    known = [*_COMMON, *(name for kind in kinds for group in kind for name in group)]
    for name in names:
        # A column that is ignored could be a misspelt one that changes the problem.
        if name not in known and not _REMARK.fullmatch(name):
            advice = f". If it is only a remark, call it note_{name[:40]}"
            raise SpecError(place, unknown("column", name, known) + advice)
        if names.count(name) > 1:
            raise SpecError(place, f"the column {name} is there twice")


class Cells:
    def __init__(self, cells: dict[str, str], place: Place) -> None:
        self._cells = {name: cell for name, cell in cells.items() if cell}
        self._place = place

    def rows(self, defaults: Defaults) -> Sequence[WorkloadRow]:
        own = {op.name: op for op in defaults.own_ops}
        kinds = _BUILT_IN | {name: columns_of(op) for name, op in own.items()}
        kind = kinds[op := self._op_among(kinds)]
        for column in self._cells:
            if column not in (*_COMMON, *kind[0], *kind[1]) and not _REMARK.fullmatch(column):
                sizes = ", ".join(kind[0])
                raise SpecError(self._place, f"a problem of {sizes} has no {column}")
        name = " ".join(self._cells.get("name", f"line {self._place.line}").split())
        out_dtype = self._choice("out_dtype", SIZES, defaults.out_dtype) or None
        common = (name, self._place, self._choice("dtype", SIZES, defaults.dtype), out_dtype)
        if op in own:
            return [self._own(Row(*common), own[op], defaults)]
        if kind is _CONV:
            return self._convolutions(Row(*common), defaults)
        if kind is _GEMM:
            m, n, k = (self._size(axis, self._text(axis)) for axis in "mnk")
            batch = self._size("batch", self._cells.get("batch", "1"))
            layout = self._choice("layout", GEMM.variants, defaults.gemm_layout)
            return [GemmRow(*common, m, n, k, batch, layout)]
        shape = tuple(self._size("shape", word) for word in self._lengths())
        reduction = self._choice("reduction", REDUCTIONS, defaults.reduction)
        return [ReduceRow(*common, shape, self._axes(len(shape)), reduction)]

    def _op_among(self, kinds: Mapping[str, Columns]) -> str:
        """The one that is named, or else the one that the row's columns fit best."""
        if "op" in self._cells:
            return self._choice("op", kinds, "")
        given = self._cells.keys()
        fits = {
            op: (len(given & {*needed, *others}), given >= set(needed))
            for op, (needed, others) in kinds.items()
        }
        best = [op for op, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1 and fits[best[0]][1]:
            raise SpecError(self._place, f"this may be {' or '.join(best)}; add a column `op`")
        return best[0]

    def _own(self, row: Row, op: Declaration, defaults: Defaults) -> DeclaredRow:
        numbers: dict[str, Number] = {}
        for name in op.numbers:
            if name in op.usual and name not in self._cells:
                numbers[name] = op.usual[name]
            elif name in op.sizes:
                numbers[name] = self._size(name, self._text(name))
            else:
                numbers[name] = self._scalar(name, name not in op.reals)
        out_dtype = row.out_dtype or dict(defaults.own_out_dtypes).get((op.name, row.dtype))
        return DeclaredRow(row.name, row.place, row.dtype, out_dtype, op, tuple(numbers.items()))

    def _scalar(self, column: str, whole: bool) -> Number:
        text = self._text(column)
        if whole:
            return (-1 if text[0] == "-" else 1) * self._size(column, text.removeprefix("-"), 0)
        # A decimal comma is fine, unless it may group thousands.
        plain = text if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text) else text.replace(",", ".")
        with suppress(ValueError):
            if math.isfinite(number := float(plain)):
                return number
        raise SpecError(self._place, f"{column} is {text[:40]!r}; write a number such as 0.5")

    def _axes(self, rank: int) -> tuple[int, ...]:
        if rank > MAX_RANK:
            raise SpecError(self._place, f"the shape has {rank} axes, and the most is {MAX_RANK}")
        numbers = [str(axis) for axis in range(-rank, rank)]
        words = [re.sub(r"\.0+$", "", word) for word in self._words("axes")]
        for word in words:
            if word not in numbers:
                raise SpecError(self._place, unknown("axis", word, numbers))
        axes = tuple(int(word) % rank for word in words)
        if len(set(axes)) < len(axes):
            raise SpecError(self._place, "axes names one axis twice")
        return axes

    def _convolutions(self, row: Row, defaults: Defaults) -> list[ConvRow]:
        def size(column: str, default: str | None = None) -> int:
            text = self._text(column) if default is None else self._cells.get(column, default)
            return self._size(column, text, least=0 if default == "0" else 1)

        three_d = any(name in ("d", "z") or name.endswith("_d") for name in self._cells)
        axes, taps = ("dhw", "zyx") if three_d else ("hw", "yx")
        windows = tuple(
            Window(size(f"stride_{a}", "1"), size(f"dil_{a}", "1"), *2 * [size(f"pad_{a}", "0")])
            for a in axes
        )
        counts = (size("n"), size("groups", "1"), size("c"), size("k"))
        shape = ConvShape(*counts, tuple(map(size, axes)), tuple(map(size, taps)), windows)
        layout = self._choice(
            "layout", CONV_LAYOUTS, f"n{axes}c" if defaults.channels_last else f"nc{axes}"
        )
        direction = self._choice("direction", DIRECTIONS, "")
        return conv_rows(row, (direction,) if direction else defaults.directions, layout, shape)

    def _text(self, column: str) -> str:
        if column not in self._cells:
            raise SpecError(self._place, f"{column} is missing")
        return self._cells[column]

    def _words(self, column: str) -> list[str]:
        return re.findall(r"[^x\xd7*,;\s()\[\]]+", self._text(column).lower()) or [""]

    def _lengths(self) -> list[str]:
        """Where `x` parts the lengths of a shape, a comma or a space groups thousands."""
        text = self._text("shape").lower()
        bare = text.strip("()[] ")
        if _TIMES.search(bare):
            return [word.strip() for word in _TIMES.split(bare)]
        words = self._words("shape")
        separators = set(re.findall(r"[,;\s]+", bare.rstrip(",")))
        is_list = bare != text and len(separators) == 1 and not any(w[:1] == "0" for w in words)
        if _MAY_GROUP.search(bare) and not is_list:
            raise SpecError(
                self._place,
                f"shape is {text[:40]!r}, where a comma or a space may group thousands or part two "
                "axes; write plain digits, with x between the axes",
            )
        return words

    def _size(self, column: str, text: str, least: int = 1) -> int:
        if _EITHER.fullmatch(text):
            whole = int(text[:-4])
            raise SpecError(
                self._place,
                f"{column} is {text!r}, which may be {whole} or {whole}000; write plain digits",
            )
        number = whole_number(text)
        if number is None or number < least:
            raise SpecError(
                self._place,
                f"{column} is {text[:40]!r}; write a whole number from {least} on, in plain digits",
            )
        return number

    def _choice(self, column: str, valid: Collection[str], default: str) -> str:
        word = self._cells.get(column, default).lower()
        if word and word not in valid:
            raise SpecError(self._place, unknown(column, word, valid))
        return word
