"""The rows of CK's instance lists, with their aliases resolved.

A list is often a template itself. Its rows then stand for one instance at each use of the list.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tilewright.ck.importer.cpp_files import CppFile, CppFiles, Guard, Statement
from tilewright.ck.importer.cpp_terms import (
    MAX_DEPTH,
    Term,
    Unreadable,
    parse_term,
    parse_whole,
    spell,
)

OPEN = "?"  # a list's parameter that nothing sets
MAX_USES = 10_000
MAX_ARGUMENT_LENGTH = 2_000

_DEVICE_OP = re.compile(r"\b(Device\w+)\s*<")
_TUPLE = re.compile(r"\s*(?:::)?std\s*::\s*tuple\s*<")
_MENTION = re.compile(r"\b(\w+)\s*(?:<|\Z)")
_SPECIALIZATION = re.compile(r"\b(?:struct|class)\s")

Binding = dict[str, list[str]]  # a pack has any number of values, other parameters one


class Use(NamedTuple):
    arguments: tuple[str, ...]
    guards: frozenset[Guard]


@dataclass
class Row:
    path: Path
    line: int
    template: str
    is_disabled: bool  # by `#if 0`
    uses: list[Use]  # one for each instance
    fault: str = ""


class RowReader:
    def __init__(self, root: Path, templates: Collection[str], aliases: str) -> None:
        self._files = CppFiles(root, aliases)
        self._templates = templates
        self._expanded: dict[tuple[Statement, tuple[str, ...]], list[str]] = {}
        self._bound: dict[Statement, list[tuple[Binding, frozenset[Guard]]]] = {}
        self._mentions: dict[str, list[tuple[Statement, int]]] = {}
        asked = self._files.asked
        visible = {each: None for file in asked for each in self._files.visible_from(file)}
        self._included = sorted(visible.keys() - set(asked), key=lambda file: file.path)
        followed = {
            name
            for file in visible
            for name, alias in file.definitions.items()
            if alias.parameters or _TUPLE.match(alias.text)
        }
        for statement in (each for file in asked for each in file.statements):
            for found in _MENTION.finditer(statement.text):
                if found[1] in followed:
                    self._mentions.setdefault(found[1], []).append((statement, found.start()))

    def rows(self) -> Iterator[Row]:
        """Those under the root, and those of included lists that the root's files use."""
        asked = [each for file in self._files.asked for each in file.statements]
        used = [s for file in self._included for s in file.statements if s.name in self._mentions]
        for statement in asked + used:
            if statement.name or not _SPECIALIZATION.search(statement.text):
                is_list = bool(_TUPLE.match(statement.text))
                for found in _DEVICE_OP.finditer(statement.text):
                    if is_list or found[1] in self._templates:
                        yield self._row(statement, found)

    def _row(self, statement: Statement, found: re.Match[str]) -> Row:
        file, position = statement.file, statement.start + found.start()
        row = Row(file.path, file.line_at(position), found[1], file.is_disabled(position), [])
        if row.template in self._templates:
            try:
                term, _ = parse_term(statement.text, found.start())
                row.uses = list(dict.fromkeys(self._uses(term, statement)))
            except Unreadable as error:
                row.fault = str(error)
        return row

    def _uses(self, row: Term, owner: Statement) -> Iterator[Use]:
        parameters = {parameter.name for parameter in owner.parameters}
        arguments = row.arguments or ()
        fixed = [
            self._evaluate(each, owner.file, {}) if parameters.isdisjoint(each.names()) else None
            for each in arguments
        ]
        for binding, guards in self._bindings(owner):
            texts = (
                known or self._evaluate(term, owner.file, binding)
                for term, known in zip(arguments, fixed, strict=True)
            )
            yield Use(tuple(chain.from_iterable(texts)), guards)

    def _bindings(self, alias: Statement, depth: int = 0) -> list[tuple[Binding, frozenset[Guard]]]:
        if depth > MAX_DEPTH:
            raise Unreadable(f"{alias.name} is used through more than {MAX_DEPTH} aliases")
        if alias.name is None:
            return [({}, alias.file.guards_at(alias.start))]
        if alias not in self._bound:
            uses: dict[Use, None] = {}
            for user, position in self._mentions.get(alias.name, ()):
                if user.file.is_disabled(user.start + position) or user is alias:
                    continue
                if self._files.definition(alias.name, user.file) is not alias:
                    continue
                term, _ = parse_term(user.text, position)
                for outer, guards in self._bindings(user, depth + 1):
                    uses[Use(tuple(self._arguments(term, user.file, outer, 0)), guards)] = None
                if len(uses) > MAX_USES:
                    raise Unreadable(f"{alias.name} is used in more than {MAX_USES:,} ways")
            self._bound[alias] = [
                (self._bind(alias, arguments, 0), guards)
                for arguments, guards in uses or [Use((), frozenset())]
            ]
        return self._bound[alias]

    def _bind(self, alias: Statement, arguments: tuple[str, ...], depth: int) -> Binding:
        binding: Binding = {}
        for index, (name, default, is_pack) in enumerate(alias.parameters):
            if is_pack or index < len(arguments):
                binding[name] = list(arguments[index : None if is_pack else index + 1])
            elif default:
                binding[name] = self._evaluate(parse_whole(default), alias.file, binding, depth + 1)
            else:
                binding[name] = [OPEN]
        return binding

    def _arguments(self, term: Term, file: CppFile, binding: Binding, depth: int) -> list[str]:
        terms = term.arguments or ()
        return [text for each in terms for text in self._evaluate(each, file, binding, depth + 1)]

    def _evaluate(self, term: Term, file: CppFile, binding: Binding, depth: int = 0) -> list[str]:
        if depth > MAX_DEPTH:
            raise Unreadable(f"{term.name} is defined through more than {MAX_DEPTH} aliases")
        if term.name.isdigit():
            return [term.name]
        if term.may_be_alias and term.name in binding:
            return binding[term.name]
        arguments = self._arguments(term, file, binding, depth)
        if sum(map(len, arguments)) + len(arguments) > MAX_ARGUMENT_LENGTH:
            raise Unreadable(f"{term.name} expands to over {MAX_ARGUMENT_LENGTH:,} characters")
        alias = self._files.definition(term.name, file) if term.may_be_alias else None
        if alias is None:
            return [spell(term.name, None if term.arguments is None else arguments)]
        key = (alias, tuple(arguments))
        if key not in self._expanded:
            body = parse_whole(alias.text)
            if body.name == alias.name:  # it brings a name in from another namespace
                body = body._replace(may_be_alias=False)
            inner = self._bind(alias, key[1], depth)
            self._expanded[key] = self._evaluate(body, alias.file, inner, depth + 1)
        return self._expanded[key]
