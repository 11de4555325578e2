"""Instance ids: the family's name, its `id` pattern, then each option that is off its default."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence

from tilewright.errors import unknown
from tilewright.model.axis import Axis, Value
from tilewright.model.document import Node

_FIELD = re.compile(r"\{(\w+)\}")


class IdScheme:
    def __init__(self, family: str, axes: Mapping[str, Axis], node: Node | None) -> None:
        self._axes = axes
        self._spellings: dict[tuple[str, Value], str] = {}  # of options' values, if not their own
        # Sorted, so that the order of a family's axes is free to change.
        self.options = sorted(name for name, axis in axes.items() if axis.default)
        required = sorted(name for name in axes if name not in self.options)
        pattern = "_".join(f"{name}_{{{name}}}" for name in required)
        if node:
            pattern = node.text()
            if not re.fullmatch(r"[a-z0-9_]*", _FIELD.sub("", pattern)):
                raise node.error("an id pattern holds only a-z, 0-9, _ and {axis}")
            named = _FIELD.findall(pattern)
            for name in named:
                if name not in required:
                    raise node.error(unknown("axis without a default", name, required))
            if sorted(named) != required:
                raise node.error(f"the id must name each of these once: {', '.join(required)}")
        self._pattern = f"{family}_{pattern}" if pattern else family

    def respelt(self, axes: Mapping[str, Axis], option: str, words: Mapping[str, str]) -> IdScheme:
        """For axes with further values of an option, which ids spell as `words` says."""
        scheme = copy.copy(self)
        scheme._axes = axes
        scheme._spellings = {(option, value): word for value, word in words.items()}
        return scheme

    def format(self, params: Mapping[str, Value], defaults: Sequence[Value]) -> str:
        """`defaults` holds the default of each of `options`."""
        text = self._pattern.format_map(params)
        for name, default in zip(self.options, defaults, strict=True):
            if params[name] != default:
                text += f"_{name}_{self._spelt(name, params[name])}"
        return text

    def parse(self, text: str) -> dict[str, Value] | None:
        """The values that an id spells out, or None if it is not of this family."""

        def group(name: str) -> str:
            words = (self._spelt(name, value) for value in self._axes[name].values)
            return f"(?P<{name}>{'|'.join(words)})"

        regex = _FIELD.sub(lambda field: group(field[1]), self._pattern)
        regex += "".join(f"(?:_{name}_{group(name)})?" for name in self.options)
        match = re.fullmatch(regex, text)
        if not match:
            return None
        meant = {(name, word): value for (name, value), word in self._spellings.items()}
        return {
            name: meant.get((name, word)) or type(self._axes[name].values[0])(word)
            for name, word in match.groupdict().items()
            if word is not None
        }

    def _spelt(self, name: str, value: Value) -> str:
        return self._spellings.get((name, value)) or str(value)
