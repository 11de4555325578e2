"""Reads the keys with which a family file declares an op of its own."""

from __future__ import annotations

import ast
import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tilewright.model.document import Node, checked_name
from tilewright.model.expression import FUNCTIONS, INT, REAL, Checker, Kind, parse_expression
from tilewright.own_ops import (
    FIXED_TYPES,
    MAX_RANK,
    MAX_TENSORS,
    MAX_WORDS,
    ROLES,
    SCALAR_TYPES,
    TYPE_AXES,
    Number,
    OwnOp,
    Reference,
    Scalar,
    Tensor,
)
from tilewright.text_file import read_text

MAX_REFERENCE_BYTES = 1 << 20
KEYS = ("reference", "tolerance", "cases")

# Arguments become members of structs in C and C++.
_OF_C = re.compile(
    r"alignas|alignof|asm|auto|bitand|bitor|bool|case|catch|char|compl|concept|const|consteval"
    r"|constexpr|constinit|decltype|default|delete|do|double|enum|errno|explicit|export|extern"
    r"|false|float|friend|goto|inline|int|linux|long|mutable|namespace|new|noexcept|nullptr"
    r"|operator|private|protected|public|register|requires|restrict|short|signed|sizeof|static"
    r"|static_assert|struct|switch|template|this|thread_local|throw|true|typedef|typeid|typename"
    r"|typeof|union|unix|unsigned|using|virtual|void|volatile|xor|(and|not|or|xor)_eq"
    r"|co_(await|return|yield)|(const|dynamic|reinterpret|static)_cast|(w?char|u?int)\d*_t"
)
_OF_EVERY_OP = {
    *("problem", "key", "workspace", "blocks", "stage"),  # members of the same structs
    *("target", "family", "op", "id", "instance", "deterministic", *TYPE_AXES, *FUNCTIONS),
}
_WORKLOAD_COLUMNS = {"name", "source", "note", "notes", "comment", "comments"}


def read_own_op(name: str, arguments: dict[str, Node], single: Mapping[str, Node]) -> OwnOp:
    kinds = {key: _kind_of(node) for key, node in arguments.items()}
    taken: set[str] = set()
    for key, node in arguments.items():
        _take(key, kinds[key], Node(key, node.key_place or node.place), taken)
    scalars = tuple(_read_scalar(k, n) for k, n in arguments.items() if kinds[k] == "scalar")
    shapes = {k: n.mapping()[kinds[k]].items() for k, n in arguments.items() if kinds[k] in ROLES}

    sizes: list[str] = []
    for length in (each for key in shapes if kinds[key] != "output" for each in shapes[key]):
        known = [*sizes, *(scalar.name for scalar in scalars)]
        if length.text().isidentifier() and length.text() not in known:
            _take(length.text(), "size", length, taken)
            sizes.append(length.text())
    scope = dict.fromkeys(sizes, INT) | {s.name: INT if s.is_whole else REAL for s in scalars}
    tensors = [_read_tensor(key, kinds[key], arguments[key], scope) for key in shapes]
    tensors.sort(key=lambda tensor: not tensor.is_read)
    for tensor in tensors:
        node = arguments[tensor.name]
        strides = [f"stride_{axis}" for axis in range(len(tensor.shape))] if tensor.strided else []
        for suffix in ("alignment", "strides", *strides):
            if f"{tensor.name}_{suffix}" in taken:
                raise node.key_error(f"the name {tensor.name}_{suffix} belongs to this tensor")

    op = OwnOp(name, tuple(tensors), tuple(sizes), scalars, None, None, ())
    _check_whole(op, next(iter(arguments.values())))
    return _with_checks(op, single)


def reference_path(node: Node) -> Path:
    """Beside the file that names it."""
    return Path(node.place.file).parent / node.text().rpartition(":")[0].strip().replace("\\", "/")


def _kind_of(node: Node) -> str:
    kinds = (*ROLES, "scalar")
    fields = node.fields([], [*kinds, "dtype", "strided", "values", "default"])
    found = [key for key in fields if key in kinds]
    if len(found) != 1:
        raise node.key_error(
            "an argument has one of the keys input, update, output and scalar, as in "
            "{input: [rows, columns]} or {scalar: f32}"
        )
    return found[0]


def _take(name: str, kind: str, node: Node, taken: set[str]) -> None:
    checked_name(name, node.place)
    if keyword.iskeyword(name) or _OF_C.fullmatch(name):
        raise node.error(f"{name!r} is a word of Python, C or C++; choose another name")
    is_column = kind in ("size", "scalar") and name in _WORKLOAD_COLUMNS
    if name in taken | _OF_EVERY_OP or is_column or (name == "out" and kind != "output"):
        raise node.error(f"the name {name!r} is taken")
    taken.add(name)


def _read_number(node: Node, whole: bool) -> Number:
    if whole:
        return node.integer()
    try:
        if math.isfinite(number := float(node.text())):
            return number
    except ValueError:
        pass
    raise node.error(f"expected a finite number, such as 0.5 or 1e-5, found {node.text()!r}")


def _read_scalar(name: str, node: Node) -> Scalar:
    fields = node.fields(["scalar"], ["default"])
    dtype = fields["scalar"].choice("scalar type", SCALAR_TYPES)
    default = _read_number(fields["default"], dtype == "i64") if "default" in fields else None
    return Scalar(name, dtype, default)


def _read_expressions(node: Node, scope: Mapping[str, Kind], *wanted: str) -> tuple[str, ...]:
    expressions = [parse_expression(item.text(), item.place) for item in node.items()]
    for expression in expressions:
        Checker(expression, scope).check(*wanted)
    return tuple(ast.unparse(expression.tree) for expression in expressions)


def _read_tensor(name: str, role: str, node: Node, scope: Mapping[str, Kind]) -> Tensor:
    fields = node.fields([role], ["dtype", "strided", *([] if role == "output" else ["values"])])
    shape = _read_expressions(fields[role], scope, "int")
    if len(shape) > MAX_RANK:
        raise fields[role].error(f"a tensor has at most {MAX_RANK} axes")
    dtype = "out_dtype" if role == "output" else "dtype"
    if "dtype" in fields:
        dtype = fields["dtype"].choice("dtype", [*TYPE_AXES, *FIXED_TYPES])
    values: tuple[str, ...] = ()
    if "values" in fields:
        values = _read_expressions(fields["values"], scope, "int", "real")
        if len(values) != 2:
            raise fields["values"].error("`values` is [LEAST, GREATEST]")
    strided = "strided" in fields and fields["strided"].flag() and bool(shape)
    return Tensor(name, role, dtype, shape, strided, values)


def _check_whole(op: OwnOp, first: Node) -> None:
    if not any(tensor.is_read and tensor.dtype == "dtype" for tensor in op.tensors):
        raise first.key_error("an op needs an input whose type is the axis `dtype`")
    if not any(tensor.is_written for tensor in op.tensors):
        raise first.key_error("an op needs an `output` or an `update`")
    if len(op.tensors) > MAX_TENSORS or len(op.words) > MAX_WORDS:
        raise first.key_error(
            f"an op has at most {MAX_TENSORS} tensors, and {MAX_WORDS} tensors, sizes, scalars "
            "and strides in all"
        )


def _with_checks(op: OwnOp, single: Mapping[str, Node]) -> OwnOp:
    """What only `check` and `tune` need."""
    needed = [*op.sizes, *(scalar.name for scalar in op.scalars if scalar.default is None)]
    cases = []
    for node in single["cases"].items() if "cases" in single else []:
        fields = node.fields(needed, op.defaults)
        case = {key: _read_number(value, key not in op.reals) for key, value in fields.items()}
        for size in op.sizes:
            if case[size] < 0:
                raise fields[size].error(f"the size {size} is negative")
        cases.append(tuple(case.items()))
    tolerance = None
    if "tolerance" in single:
        tolerance = float(_read_number(single["tolerance"], whole=False))
        if not 0 <= tolerance < 1:
            raise single["tolerance"].error("a tolerance is a fraction, from 0 to under 1")
    reference = _read_reference(single["reference"]) if "reference" in single else None
    if reference and not cases and len(needed) > len(op.sizes):
        raise single["reference"].error(
            f"`check` needs a value for {needed[-1]}: give it a `default`, or list `cases`"
        )
    return replace(op, reference=reference, tolerance=tolerance, cases=tuple(cases))


def _read_reference(node: Node) -> Reference:
    """The file is only read. Nothing runs it before `check` or `tune`."""
    file, _, function = (part.strip() for part in node.text().rpartition(":"))
    if not file or not function.isidentifier():
        raise node.error("a reference is FILE.py:FUNCTION")
    path = reference_path(node)
    if not path.is_file():
        raise node.error(f"there is no file {path}")
    return Reference(path.name, function, read_text(path, MAX_REFERENCE_BYTES, node.place))
