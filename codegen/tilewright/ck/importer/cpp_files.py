"""The declarations of C++ files, as far as instance lists need them. No compiler is involved."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tilewright.errors import Place, SpecError
from tilewright.text_file import read_text

SUFFIXES = (".hpp", ".h", ".hh", ".hxx", ".cpp", ".cc", ".cxx", ".hip", ".cu", ".inc", ".in")
MAX_BYTES = 16 << 20

_NOISE = re.compile(
    r"""(?=[/"'#R])(?: //[^\n]* | /\*.*?(?:\*/|\Z) | R"(\w*)\(.*?(?:\)\1"|\Z) | "(?:\\.|[^"\\\n])*"?
    | '(?:\\.|[^'\\\n])' | \#(?:\\\n|[^\n/]|/(?![/*]))* )""",
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"#\s*(\w+)\s*(.*)", re.DOTALL)
# `template` starts a new one, since an `#if 0` may have cut the one before it short.
_STATEMENT = re.compile(r"[^;{}](?:[^;{}t]+|t(?!emplate\s*<))*")
_USING = re.compile(r"\busing\s+(\w+)\s*=")
_TEMPLATE = re.compile(r"\s*template\s*<(.*)>\s*", re.DOTALL)
_CONSTANT = re.compile(r"\s*(?:(?:static|inline)\s+)*const(?:expr)?\s[\w:\s]{0,200}?\b(\w+)\s*=")
_DEVICE_TEST = re.compile(
    r"""if\s*\(\s*(?:ck::)?get_device_name\(\)\s*([=!])=\s*"(\w+)"\s*\)\s*\{"""
)
_ELSE = re.compile(r"\s*else\s*\{")


class Guard(NamedTuple):
    """Code runs only on this processor, or only on others."""

    processor: str
    is_wanted: bool


class Parameter(NamedTuple):
    name: str
    default: str  # empty without one
    is_pack: bool


@dataclass(eq=False)
class Statement:
    """The text up to a `;` or a brace. With a name, it defines an alias or a constant."""

    file: CppFile
    start: int  # of the text, which for a definition follows the `=`
    text: str
    name: str | None = None
    parameters: list[Parameter] = field(default_factory=list)


class CppFile:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.includes: list[str] = []
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self._branches: list[bool | None] = []  # of the open #if lines; None if it depends
        self._switches: list[int] = []  # where `#if 0` code starts and ends, in turn
        code = _NOISE.sub(self._blank, text)
        self.statements = list(self._split(code))
        self._guarded = list(_guarded_blocks(text, code))
        named = sorted(
            (each for each in self.statements if each.name),
            key=lambda each: not self.is_disabled(each.start),
        )
        self.definitions = {each.name: each for each in named}

    def line_at(self, position: int) -> int:
        return bisect_right(self._line_starts, position)

    def is_disabled(self, position: int) -> bool:
        return bisect_right(self._switches, position) % 2 == 1

    def guards_at(self, position: int) -> frozenset[Guard]:
        return frozenset(guard for span, guard in self._guarded if position in span)

    def _blank(self, noise: re.Match[str]) -> str:
        if directive := _DIRECTIVE.match(noise[0]):
            self._follow(directive[1], directive[2].strip())
            if (False in self._branches) != (len(self._switches) % 2 == 1):
                self._switches.append(noise.start())
        return " " * len(noise[0])

    def _follow(self, directive: str, rest: str) -> None:
        known = {"0": False, "1": True}.get(rest.strip("() "))
        if directive == "include":
            self.includes.append(rest.strip('"<>'))
        elif directive.startswith("if"):
            self._branches.append(known)
        elif self._branches and directive == "endif":
            self._branches.pop()
        elif self._branches and directive in ("else", "elif"):
            self._branches[-1] = False if self._branches[-1] else known

    def _split(self, text: str) -> Iterator[Statement]:
        for chunk in _STATEMENT.finditer(text):
            found = _USING.search(chunk[0]) or _CONSTANT.match(chunk[0])
            if found:
                template = _TEMPLATE.fullmatch(chunk[0], 0, found.start())
                parameters = list(_parameters(template[1])) if template else []
                body = chunk[0][found.end() :]
                yield Statement(self, chunk.start() + found.end(), body, found[1], parameters)
            elif not chunk[0].isspace():
                yield Statement(self, chunk.start(), chunk[0])


def _guarded_blocks(text: str, code: str) -> Iterator[tuple[range, Guard]]:
    """CK keeps some lists from a GPU on which they fail by asking for the device's name."""
    tests = [found for found in _DEVICE_TEST.finditer(text) if code.startswith("if", found.start())]
    ends, starts = {}, []
    for brace in re.finditer(r"[{}]", code) if tests else ():
        if brace[0] == "{":
            starts.append(brace.end())
        elif starts:
            ends[starts.pop()] = brace.end()
    for test in tests:
        end = ends.get(test.end(), len(code))
        yield range(test.end(), end), Guard(test[2], test[1] == "=")
        if other := _ELSE.match(code, end):
            yield (
                range(other.end(), ends.get(other.end(), len(code))),
                Guard(test[2], test[1] != "="),
            )


def _parameters(text: str) -> Iterator[Parameter]:
    depth = start = 0
    for mark in re.finditer(r"[<>,]|\Z", text):
        depth += {"<": 1, ">": -1}.get(mark[0], 0)
        if depth == 0 and mark[0] in (",", ""):
            declaration, _, default = text[start : mark.start()].partition("=")
            name = ["", *re.findall(r"\w+", declaration)][-1]
            yield Parameter(name, default.strip(), "..." in declaration)
            start = mark.end()


class CppFiles:
    """The files under a path, and the instance headers that they include."""

    def __init__(self, root: Path, prelude: str) -> None:
        self._prelude = CppFile(Path("built-in"), prelude)
        self._read: dict[Path, CppFile] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}
        self._visible: dict[CppFile, list[CppFile]] = {}
        paths = [root]
        if root.is_dir():
            paths = sorted(
                p for p in root.rglob("*") if p.suffix.lower() in SUFFIXES and p.is_file()
            )
        self.asked = list(dict.fromkeys(map(self._file, paths)))

    def visible_from(self, file: CppFile) -> list[CppFile]:
        """The file, then all that it includes, then the usual aliases."""
        if file not in self._visible:
            files = [file]
            for each in files:
                for name in each.includes:
                    path = self._include(each.path.parent, name)
                    if path and self._file(path) not in files:
                        files.append(self._file(path))
            self._visible[file] = [*files, self._prelude]
        return self._visible[file]

    def definition(self, name: str, file: CppFile) -> Statement | None:
        having = (each for each in self.visible_from(file) if name in each.definitions)
        return next((each.definitions[name] for each in having), None)

    def _include(self, folder: Path, name: str) -> Path | None:
        if name.startswith("ck/") and not name.startswith("ck/library/"):
            return None  # CK proper, whose names the signatures know
        if (folder, name) not in self._found:
            places = [folder, *(above / "include" for above in (folder, *folder.parents))]
            paths = (place / name for place in places)
            self._found[folder, name] = next(filter(os.path.isfile, paths), None)
        return self._found[folder, name]

    def _file(self, path: Path) -> CppFile:
        path = Path(os.path.abspath(path))
        if path not in self._read:
            self._read[path] = CppFile(path, _text_of(path))
        return self._read[path]


def _text_of(path: Path) -> str:
    text = read_text(path, MAX_BYTES)
    if "\0" in text:
        raise SpecError(Place(str(path)), "not a text file")
    return text
