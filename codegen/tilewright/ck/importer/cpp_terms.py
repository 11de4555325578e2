"""The part of C++ that instance lists are written in: names, numbers and template arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_DEPTH = 32

_NAME = re.compile(r"\s*(?:typename\s+)?(?:::\s*)?((?:\w+\s*::\s*)*)(\w+)\s*")
_MARK = re.compile(r"\s*([<>,]|\.\.\.|)")
_NUMBER = re.compile(r"(\d+)[ul]*", re.IGNORECASE)
_SAME = {"true": "1", "false": "0", "int": "int32_t", "_Float16": "half_t"}


class Unreadable(Exception):
    pass


class Term(NamedTuple):
    name: str  # without its namespaces
    arguments: tuple[Term, ...] | None = None
    may_be_alias: bool = True  # false inside CK's own namespaces and enums

    def names(self) -> Iterator[str]:
        yield self.name
        for argument in self.arguments or ():
            yield from argument.names()

    def __str__(self) -> str:
        return spell(self.name, None if self.arguments is None else list(map(str, self.arguments)))


def spell(name: str, arguments: list[str] | None) -> str:
    """One spelling for each term, so that equal texts mean equal template arguments."""
    return _SAME.get(name, name) if arguments is None else f"{name}<{','.join(arguments)}>"


def parse_term(text: str, start: int = 0, depth: int = 0) -> tuple[Term, int]:
    """The term at `start`, and where it ends."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"template arguments nest more than {MAX_DEPTH} deep")
    found = _NAME.match(text, start)
    if not found:
        raise _unexpected(text, start)
    scopes, name = re.findall(r"\w+", found[1]), found[2]
    if number := _NUMBER.fullmatch(name):
        name = number[1]
    may_be_alias = scopes[-1:] not in (["ck"], ["std"]) and not (scopes and scopes[-1][0].isupper())
    mark, position = _mark(text, found.end())
    if mark != "<":
        return Term(name, None, may_be_alias), position if mark == "..." else found.end()
    arguments = []
    mark, after = _mark(text, position)
    while mark != ">":
        argument, position = parse_term(text, position, depth + 1)
        arguments.append(argument)
        mark, after = _mark(text, position)
        if mark not in (",", ">"):
            raise _unexpected(text, position)
        position = after
    return Term(name, tuple(arguments), may_be_alias), after


def parse_whole(text: str) -> Term:
    term, end = parse_term(text)
    if text[end:].strip():
        raise _unexpected(text, end)
    return term


def _mark(text: str, position: int) -> tuple[str, int]:
    found = _MARK.match(text, position)
    assert found
    return found[1], found.end()


def _unexpected(text: str, position: int) -> Unreadable:
    rest = " ".join(text[position : position + 200].split())[:30]
    if not rest:
        return Unreadable("a `>` is missing")
    return Unreadable(f"expected names and plain numbers between commas, and found `{rest}`")
