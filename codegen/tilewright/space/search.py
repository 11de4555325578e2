"""Enumerates the valid points of a box, testing each rule as soon as its inputs are bound.

A point is one integer: the positions of its axis values, in mixed radix. That keeps a million of
them small, and gives them an order that no spec can change.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice

from tilewright.errors import Place, SpecError
from tilewright.model.axis import Value
from tilewright.model.expression import Expression
from tilewright.model.family import Box, Family, Params, Rule, in_dependency_order
from tilewright.model.program import EVALUATION_ERRORS, Program
from tilewright.model.target import Target

MAX_POINTS = 5_000_000
MAX_REJECTIONS = 20_000_000


@dataclass
class Outcome:
    points: list[int]
    candidates: int
    removed: list[tuple[Rule, int]]  # in the order of testing

    def last_to_remove(self) -> Rule:
        return [rule for rule, count in self.removed if count][-1]


@cache
def strides_of(family: Family) -> dict[str, int]:
    strides, stride = {}, 1
    for name, axis in reversed(family.axes.items()):
        strides[name] = stride
        stride *= len(axis.values)
    return strides


@cache
def decoder(family: Family) -> Callable[[int], Params]:
    program = Program(["point"], {})
    program.add("return {")
    for name, axis in family.axes.items():
        values, stride = program.constant(axis.values), program.constant(strides_of(family)[name])
        program.add(f"{name!r}: {values}[point // {stride} % {len(axis.values)}],")
    program.add("}")
    return program.compile()


class Search:
    """One box of one family. Boxes that differ only in their values share their compiled loops."""

    def __init__(self, family: Family, box: Box, place: Place) -> None:
        self._family, self._place, self._where = family, place, box.where
        shape: list[int | Expression] = []
        self._open: dict[str, list[tuple[Value, int]]] = {}  # each value with its step
        for name, steps in _steps_of(family).items():
            axis = family.axes[name]
            values = box.values.get(name, axis.default or axis.values)
            if isinstance(values, Expression):
                shape.append(values)
            else:
                shape.append(len(values))
                self._open[name] = [(value, steps[value]) for value in values]
        self.candidates = math.prod(map(len, self._open.values()))
        self._loops = _loops_for(family, tuple(shape), tuple(map(_Condition, box.where)))

    def run(self, target: Target) -> Outcome:
        outcome = self._first(target, self._open, MAX_POINTS + 1, MAX_REJECTIONS)
        if len(outcome.points) > MAX_POINTS:
            raise self._too_large(f"more than {MAX_POINTS:,} are valid")
        return outcome

    def obstacle(self, target: Target, given: Params, most_rejections: int) -> Rule | None:
        """None if a valid point has these values of open axes. Nothing is compiled again."""
        narrowed = {
            name: [pair for pair in self._open[name] if pair[0] == value]
            for name, value in given.items()
        }
        outcome = self._first(target, self._open | narrowed, 1, most_rejections)
        return None if outcome.points else outcome.last_to_remove()

    def _first(
        self, target: Target, values: Mapping[str, object], count: int, most_rejections: int
    ) -> Outcome:
        loops = self._loops
        failures = [0] * len(loops.tests)
        budget = most_rejections

        def reject(test: int) -> None:
            nonlocal budget
            failures[test] += 1
            budget -= 1
            if budget < 0:
                raise self._too_large(f"its rules refuse more than {most_rejections:,} one by one")

        # The loops may have been compiled for the same conditions, written somewhere else.
        own = dict(zip(loops.where, self._where, strict=True))
        try:
            points = list(islice(loops.run(target, reject, *values.values()), count))
        except EVALUATION_ERRORS as error:
            raise loops.program.blame(error, {a.check: b.check for a, b in own.items()}) from None
        removed = [
            (own.get(rule, rule), n * each)
            for (rule, each), n in zip(loops.tests, failures, strict=True)
        ]
        return Outcome(points, self.candidates, removed)

    def _too_large(self, reason: str) -> SpecError:
        return SpecError(
            self._place,
            f"{self._family.name} has {self.candidates:,} candidates here, and {reason}. "
            "Name fewer values for some axes.",
        )


class _Condition:
    """A rule of `where`, equal to any other with its text."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def __hash__(self) -> int:
        return hash(self.rule.check.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Condition) and other.rule.check.text == self.rule.check.text


class _Loops:
    """A generator expression with a `for` or an `if` on each line. It takes the open axes' values.

    `shape` has, for each axis, the number of its values or the expression that it is tied to.
    """

    def __init__(
        self, family: Family, shape: Sequence[int | Expression], where: Sequence[_Condition]
    ) -> None:
        self._family, self.where = family, [condition.rule for condition in where]
        axes = list(zip(family.axes, shape, strict=True))
        self._sizes = {name: size for name, size in axes if isinstance(size, int)}
        ties = tuple((name, tie) for name, tie in axes if isinstance(tie, Expression))
        self._computed, self._axes_of = _dependencies(family, ties)

        self._bound: set[str] = set()
        self.tests: list[tuple[Rule, int]] = []  # with the candidates that one failure removes
        parameters = ["target", "_reject", *(f"_values_{name}" for name in self._sizes)]
        self.program = Program(parameters, family.constants)
        self.program.add("return (_point for _point in [0]")
        self._add_loops([*family.rules, *self.where])
        self.program.add(")")
        self.run = self.program.compile()

    def _unbound_size(self, axes: Set[str]) -> int:
        return math.prod(map(self._sizes.__getitem__, axes - self._bound))

    def _add_loops(self, rules: list[Rule]) -> None:
        # Greedy: next comes the rule that opens the fewest new points, and of those the first.
        several = {name for name, size in self._sizes.items() if size != 1}
        waiting = [(rule, _axes_read_by(rule.check, self._axes_of) & several) for rule in rules]
        while waiting:
            sizes = [self._unbound_size(axes) if axes else 1 for _, axes in waiting]
            rule, _ = waiting.pop(sizes.index(min(sizes)))
            self._bind(rule.check.names)
            self._add_test(rule, rule.check.python)
        self._bind(tuple(self._family.axes))

    def _bind(self, names: tuple[str, ...]) -> None:
        needed = set(names) - self._bound
        for name, expression in reversed(self._computed.items()):
            if name in needed and name not in self._bound:
                needed.update(expression.names)
        needed -= self._bound
        self._bound |= needed & self._sizes.keys()
        for name in filter(needed.__contains__, self._sizes):
            self.program.add(f"for _before_{name} in [_point] for {name}, _step in _values_{name}")
            self.program.add(f"for _point in [_before_{name} + _step]")
        for name in filter(needed.__contains__, self._computed):
            expression = self._computed[name]
            self.program.add(f"for {name} in [{expression.python}]", expression)
            self._bound.add(name)
            if name in self._family.axes:
                self._add_tied_axis(name, expression)

    def _add_tied_axis(self, name: str, expression: Expression) -> None:
        steps = self.program.constant(_steps_of(self._family)[name])
        why = f"the preset's {name}, `{expression.text}`, is not a value of that axis"
        self._add_test(Rule("preset", expression, why), f"{name} in {steps}")
        self.program.add(f"for _point in [_point + {steps}[{name}]]")

    def _add_test(self, rule: Rule, condition: str) -> None:
        self.program.add(f"if {condition} or _reject({len(self.tests)})", rule.check)
        self.tests.append((rule, self._unbound_size(self._sizes.keys())))


_loops_for = lru_cache(maxsize=1024)(_Loops)


@cache
def _steps_of(family: Family) -> dict[str, dict[Value, int]]:
    """What each value of each axis adds to a point."""
    strides = strides_of(family)
    return {
        name: {value: position * strides[name] for position, value in enumerate(axis.values)}
        for name, axis in family.axes.items()
    }


@lru_cache(maxsize=1024)
def _dependencies(
    family: Family, ties: tuple[tuple[str, Expression], ...]
) -> tuple[dict[str, Expression], dict[str, set[str]]]:
    """The computed values, each after its inputs, and the open axes that each name depends on."""
    computed = in_dependency_order(family.derived | dict(ties))
    axes_of = {name: {name} for name in family.axes if name not in computed}
    for name, expression in computed.items():
        axes_of[name] = _axes_read_by(expression, axes_of)
    return computed, axes_of


def _axes_read_by(expression: Expression, axes_of: Mapping[str, set[str]]) -> set[str]:
    return {axis for name in expression.names for axis in axes_of.get(name, ())}
