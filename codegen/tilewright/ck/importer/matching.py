"""From a row's template arguments back to the family's values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, product

from tilewright.ck.importer.cpp_terms import Unreadable, parse_whole
from tilewright.ck.importer.rows import OPEN
from tilewright.ck.signature import Parameter, Signature
from tilewright.model.axis import Value
from tilewright.model.family import Params

MAX_GUESSES = 2_000


@cache
def _spelling(cpp: str) -> str:
    return str(parse_whole(cpp))


class Matcher:
    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self._family = family = signature.family
        self._parameters = signature.template.parameters
        self._sources = {each: self._invert(each) for each in self._parameters}
        self._default = {name: family.evaluator([e]) for name, e in family.defaults.items()}
        self._all_values = {name: frozenset(axis.values) for name, axis in family.axes.items()}

    def takes(self, count: int) -> bool:
        return 0 <= len(self._parameters) - count <= len(self.signature.defaults)

    def readings(self, arguments: Sequence[str]) -> Iterator[Params]:
        """The values that give these arguments, those with the most defaults first."""
        given = {p: text for p, text in self._completed(arguments).items() if OPEN not in text}
        possible = dict(self._all_values)
        for parameter, text in given.items():
            if text not in self._sources[parameter]:
                raise Unreadable(f"{parameter.name} is {text}, which the family does not offer")
            for axis, values in self._sources[parameter][text].items():
                possible[axis] &= values
                if not possible[axis]:
                    raise Unreadable(f"{parameter.name} is {text}, against the arguments before it")
        settled = {axis: min(values) for axis, values in possible.items() if len(values) == 1}
        choices = {a: self._choices(a, values) for a, values in possible.items() if len(values) > 1}
        unsettled = [each for each in given if not choices.keys().isdisjoint(each.axes)]
        for guess in islice(product(*choices.values()), MAX_GUESSES):
            params = settled | {a: v for a, v in zip(choices, guess, strict=True) if v is not None}
            for axis, default in self._default.items():
                if axis not in params:
                    (params[axis],) = default(None, params)
            if all(params[axis] in possible[axis] for axis in choices) and all(
                _spelling(each.argument(params)) == given[each] for each in unsettled
            ):
                yield params

    def _choices(self, axis: str, values: frozenset[Value]) -> list[Value | None]:
        """None stands for the default."""
        listed = [value for value in self._family.axes[axis].values if value in values]
        return [None, *listed] if axis in self._default else [*listed]

    def _completed(self, arguments: Sequence[str]) -> dict[Parameter, str]:
        defaults, most = self.signature.defaults, len(self._parameters)
        if not self.takes(len(arguments)):
            raise Unreadable(
                f"it has {len(arguments)} template arguments, not {most - len(defaults)} to {most}"
            )
        by_name = {p.name: text for p, text in zip(self._parameters, arguments, strict=False)}
        for name, default in defaults.items():
            if name not in by_name:
                text = by_name.get(default) or _spelling(default)
                # Of several input tensors, the first gives the type.
                by_name[name] = text.removeprefix("Tuple<").partition(",")[0].rstrip(">")
        return dict(zip(self._parameters, by_name.values(), strict=True))

    def _invert(self, parameter: Parameter) -> dict[str, dict[str, set[Value]]]:
        """For each possible argument, the values of each axis that can lead to it."""
        sources: dict[str, dict[str, set[Value]]] = {}
        for values in product(*(self._family.axes[axis].values for axis in parameter.axes)):
            params = dict(zip(parameter.axes, values, strict=True))
            found = sources.setdefault(_spelling(parameter.argument(params)), {})
            for axis, value in params.items():
                found.setdefault(axis, set()).add(value)
        return sources
