"""The constants, enums and structs of the C interface, read from its headers.

So the headers are their one declaration. They keep to the few forms that are matched here.
"""

from __future__ import annotations

import ctypes
import re
from functools import cache
from typing import Any

from tilewright import paths

_TEXT = re.sub(
    r"/\*.*?\*/",
    "",
    "".join(
        (paths.INCLUDE / "tilewright" / name).read_text("utf-8")
        for name in ("problems.h", "tilewright.h")
    ),
    flags=re.DOTALL,
)
_ENUMS = dict(re.findall(r"typedef enum (\w+) \{(.*?)\}", _TEXT, re.DOTALL))
_STRUCTS = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", _TEXT, re.DOTALL))
_FUNCTION = re.compile(r"(.+?) ?\(\*(\w+)\)\((.*)\)")
_FUNCTION_TYPES = {
    found[1]: found for found in _FUNCTION.findall("\n".join(re.findall("typedef (.*);", _TEXT)))
}
_PLAIN: dict[str, Any] = {
    **dict.fromkeys(["int", *_ENUMS], ctypes.c_int),
    **{"void": None, "void*": ctypes.c_void_p, "char*": ctypes.c_char_p},
    **{"float": ctypes.c_float, "double": ctypes.c_double, "size_t": ctypes.c_size_t},
    **{f"{n}_t": getattr(ctypes, f"c_{n}") for n in ("int32", "uint32", "int64", "uint64")},
    "tw_problem*": ctypes.c_char_p,  # Python holds a problem as bytes
}

CONSTANTS = {name: int(value) for name, value in re.findall(r"\b(TW_\w+)(?: =)? (\d+)", _TEXT)}
MAX_RANK = CONSTANTS["TW_MAX_RANK"]


def enumerators(enum: str) -> tuple[str, ...]:
    """In the order of their values, spelt as specs do: `sum` for TW_SUM."""
    return tuple(name.lower() for name in re.findall(r"TW_(\w+)", _ENUMS[enum]))


@cache
def c_type(spelling: str) -> Any:
    """The ctypes type of a name that the headers declare, or of a pointer to one."""
    name = re.sub(r"\bconst\b|\s", "", spelling)
    if name in _PLAIN:
        return _PLAIN[name]
    if name.endswith("*"):
        return ctypes.POINTER(c_type(name[:-1]))
    if name in _FUNCTION_TYPES:
        result, _, parameters = _FUNCTION_TYPES[name]
        return _function(result, parameters)
    members = [" ".join(member.split()) for member in _STRUCTS[name].split(";")[:-1]]
    fields = [field for member in members for field in _fields(member)]
    return type(name, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})


def _function(result: str, parameters: str) -> Any:
    types = [each.rpartition(" ")[0] for each in parameters.split(",") if each != "void"]
    return ctypes.CFUNCTYPE(c_type(result), *map(c_type, types))


def _fields(member: str) -> list[tuple[str, Any]]:
    if function := _FUNCTION.fullmatch(member):
        return [(function[2], _function(function[1], function[3]))]
    spelling, declarators = member.replace(", ", ",").rsplit(" ", 1)
    item = c_type(spelling)
    return [
        (name, item * int(CONSTANTS.get(length, length)) if length else item)
        for name, length in re.findall(r"(\w+)(?:\[(\w+)\])?", declarators)
    ]
