"""YAML as a tree that remembers its lines.

Scalars stay text until a reader asks for a number or a name, so YAML's own guesses (`no`, `010`)
never apply.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from tilewright.errors import Place, SpecError, unknown
from tilewright.text_file import read_text

MAX_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_FEW = 1000
MAX_NODES = 500_000  # with aliases expanded
_BYTES_IN_A_NODE = 16  # a long text counts as many, since each alias of it is read again

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}(\.0*)?")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_NOTHING = ("", "~", "null")
_NO_BREAK_SPACE = "\xa0"
_SLIPS = {
    "\t": "a tab, and YAML indents with spaces",
    _NO_BREAK_SPACE: "a no-break space; type a plain one",
    "```": "a Markdown fence; remove it",
}


@dataclass
class Node:
    value: str | list[Node] | dict[str, Node]
    place: Place
    key_place: Place | None = None  # a block under a key starts on a later line than the key
    size: int = 1
    depth: int = 0

    def error(self, message: str) -> SpecError:
        return SpecError(self.place, message)

    def key_error(self, message: str) -> SpecError:
        return SpecError(self.key_place or self.place, message)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"expected one value, found {self._kind()}")
        if not self.value.strip():
            raise self.error("a value is missing")
        return self.value.strip()

    def path(self) -> str:
        """With either kind of slash."""
        if "\0" in self.text() or len(self.text()) > 4000:
            raise self.error("this is not a path")
        return self.text().replace("\\", "/")

    def scalar(self) -> int | str:
        """A whole number, or else a word in lower case."""
        return parse_scalar(self.text())

    def integer(self) -> int:
        value = self.scalar()
        if not isinstance(value, int):
            raise self.error(f"expected a whole number, found {self.text()!r}")
        return value

    def name(self) -> str:
        return checked_name(self.text().lower(), self.place)

    def choice(self, what: str, valid: Collection[str]) -> str:
        word = self.text().lower()
        if word not in valid:
            raise self.error(unknown(what, word, valid))
        return word

    def flag(self) -> bool:
        return self.choice("flag", ("true", "false")) == "true"

    def items(self) -> list[Node]:
        """A list without its empty rows. Anything else counts as a list of one."""
        nodes = self.value if isinstance(self.value, list) else [self]
        return [node for node in nodes if node.value not in _NOTHING]

    def few_items(self, what: str) -> list[Node]:
        """For lists whose cost grows faster than their length."""
        if len(items := self.items()) > MAX_FEW:
            raise self.error(f"{len(items):,} {what}; the most is {MAX_FEW:,}")
        return items

    def words(self) -> list[Node]:
        """Like `items`, and `a, b`, `a;b` and `a b` count as two."""
        return [
            Node(word, node.place) for node in self.items() for word in split_words(node.text())
        ]

    def mapping(self) -> dict[str, Node]:
        if self.value in _NOTHING:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(f"expected `key: value` lines, found {self._kind()}")
        return self.value

    def fields(self, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Node]:
        fields = self.mapping()
        for key, node in fields.items():
            if key not in required and key not in optional:
                raise node.key_error(unknown("key", key, [*required, *optional]))
        for key in required:
            if key not in fields:
                raise self.error(f"the key {key!r} is missing")
        return fields

    def _kind(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value[:60])
        return "a list" if isinstance(self.value, list) else "a mapping"


def split_words(text: str) -> list[str]:
    return re.findall(r"[^,;\s]+", text)


def parse_scalar(text: str) -> int | str:
    return int(text.partition(".")[0]) if _INTEGER.fullmatch(text) else text.lower()


def checked_name(name: str, place: Place) -> str:
    if not _NAME.fullmatch(name):
        raise SpecError(
            place, f"{name!r} is not a name: use a letter, then up to 63 letters, digits or _"
        )
    return name


def read_document(path: Path, named_at: Place | None = None) -> Node:
    """Read a version 1 file. `named_at` is where another file refers to this one."""
    root = _parse(read_text(path, MAX_BYTES, named_at), str(path))
    version = root.mapping().get("version")
    if version and version.scalar() != 1:
        raise version.error(f"this release reads version 1, not {version.text()}")
    return root


def _parse(text: str, file: str) -> Node:
    try:
        documents = [node for node in _Composer(text, file).documents() if node.value != ""]
    except yaml.MarkedYAMLError as error:
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        message = f"broken YAML: {error.problem}"
        if error.context and error.context_mark:
            message += f" ({error.context} at line {error.context_mark.line + 1})"
        line = marks[0].line if marks else 0
        raise SpecError(Place(file, line + 1), message + _hint(text, line, message)) from None
    except yaml.reader.ReaderError as error:
        place = Place(file, text.encode()[: error.position].count(b"\n") + 1)
        raise SpecError(place, f"not UTF-8 text: {error.reason}") from None
    if not documents:
        raise SpecError(Place(file, 1), "the file is empty")
    if len(documents) > 1:
        raise documents[1].error("a second YAML document starts here; a file holds one")
    return documents[0]


def _hint(text: str, line: int, message: str) -> str:
    """The likely cause of a syntax error. YAML often notices one a line late."""
    lines = text.splitlines()
    for index in range(min(line, len(lines) - 1), max(line - 2, -1), -1):
        for mark, cause in _SLIPS.items():
            if mark in lines[index]:
                return f"; line {index + 1} has {cause}"
    if "mapping values" in message:
        return "; check the indentation, and start any title above it with #"
    return ""


class _Composer:
    def __init__(self, text: str, file: str) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=_LOADER)
        self._file = file
        self._anchors: dict[str, Node] = {}

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 0)

    def _node(self, event: yaml.NodeEvent, level: int) -> Node:
        place = Place(self._file, event.start_mark.line + 1 if event.start_mark else None)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                latest = list(self._anchors)[-1000:]  # finding the nearest is slow
                raise SpecError(place, unknown("anchor", event.anchor, latest))
            shared = self._anchors[event.anchor]
            return Node(shared.value, shared.place, None, shared.size, shared.depth)
        if getattr(event, "tag", None):
            raise SpecError(place, "YAML tags (!name) are not allowed")
        if isinstance(event, yaml.ScalarEvent):
            if "\ufffd" in event.value:
                raise SpecError(place, "not UTF-8 text; save the file as UTF-8")
            node = Node(event.value, place, size=1 + len(event.value) // _BYTES_IN_A_NODE)
        else:
            node = self._collection(isinstance(event, yaml.MappingStartEvent), place, level)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, is_mapping: bool, place: Place, level: int) -> Node:
        too_deep = SpecError(place, f"nested more than {MAX_DEPTH} deep")
        if level >= MAX_DEPTH:
            raise too_deep
        children: list[Node] = []
        size = 1
        while isinstance(event := next(self._events), yaml.NodeEvent):
            children.append(self._node(event, level + 1))
            size += children[-1].size
            if size > MAX_NODES:
                raise SpecError(place, f"more than {MAX_NODES:,} values, with aliases expanded")
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > MAX_DEPTH:
            raise too_deep
        return Node(_pair_up(children) if is_mapping else children, place, None, size, depth)


def _pair_up(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key_node, node in zip(children[::2], children[1::2], strict=True):
        key = key_node.text().lower().replace("-", "_")
        if str(key_node.value).startswith(_NO_BREAK_SPACE):  # it only looks like indentation
            raise key_node.error(f"this line has {_SLIPS[_NO_BREAK_SPACE]}")
        if key == "<<":
            for source in node.items():
                merged |= {k: v for k, v in source.mapping().items() if k not in merged}
            continue
        if key in own:
            first = own[key].key_place or own[key].place
            raise key_node.error(f"duplicate key {key!r}; it is already on line {first.line}")
        node.key_place = key_node.place
        own[key] = node
    return merged | own
