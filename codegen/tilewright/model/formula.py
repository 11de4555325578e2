"""An epilogue's `result`, checked and flattened into steps that C++ and the reference both take."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tilewright.errors import SpecError, unknown
from tilewright.model.expression import Expression

SUM = "x"
_LARGEST_F32 = 3.4028234663852886e38
_HIGHEST_POWER = 8

SMOOTH = ("exp", "log", "sigmoid", "tanh", "gelu", "gelu_tanh", "silu")  # only in f32
ROUNDINGS = {f"to_{name}": name for name in ("f16", "bf16", "f8", "bf8", "i8")}
_OF_ONE = (*SMOOTH, "relu", "abs", "sqrt", "round", *ROUNDINGS)
# Each in terms of the others, with the names of its parameters.
_DEFINED = {
    "clamp": ("value low high", "min(max(value, low), high)"),
    "leaky_relu": ("value slope", "value if value > 0 else value * slope"),
    "hardswish": ("value", "value * clamp(value + 3, 0, 6) / 6"),
    "rsqrt": ("value", "1 / sqrt(value)"),
    "where": ("condition yes no", "yes if condition else no"),
}
FUNCTIONS = (*_OF_ONE, "min", "max", *_DEFINED)
RESERVED = (SUM, "inf", *FUNCTIONS)

_ARITHMETIC: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, str] = {
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Eq: "==", ast.NotEq: "!="},
}
CONDITIONS = (*_COMPARISONS.values(), "and", "or", "not")


class Step(NamedTuple):
    # sum, input, constant, negate, select, a symbol of arithmetic, a condition, or a function
    operation: str
    operands: tuple[int, ...] = ()  # earlier steps
    number: float = 0  # a constant's value, or an input's place


def steps_of(expression: Expression, inputs: Sequence[str]) -> tuple[Step, ...]:
    """The last one is the result."""
    flattener = _Flattener(expression)
    names = {SUM: flattener.add(Step("sum"))}
    names |= {name: flattener.add(Step("input", (), place)) for place, name in enumerate(inputs)}
    result = flattener.number(expression.tree, names)
    return tuple(flattener.steps[: result + 1])


class _Flattener:
    def __init__(self, expression: Expression) -> None:
        self._expression = expression
        self.steps: list[Step] = []

    def add(self, step: Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def number(self, node: ast.expr, names: dict[str, int]) -> int:
        """A condition counts as 1 or 0."""
        step = self._step(node, names)
        if self.steps[step].operation not in CONDITIONS:
            return step
        return self._apply("select", step, self._constant(1), self._constant(0))

    def _condition(self, node: ast.expr, names: dict[str, int]) -> int:
        step = self._step(node, names)
        if self.steps[step].operation not in CONDITIONS:
            raise self._error("a number stands for a condition; compare it to something")
        return step

    def _apply(self, operation: str, *operands: int) -> int:
        return self.add(Step(operation, operands))

    def _fold(self, operation: str, operands: Sequence[int]) -> int:
        result, *others = operands
        for other in others:
            result = self._apply(operation, result, other)
        return result

    def _constant(self, value: float) -> int:
        return self.add(Step("constant", (), float(value)))

    def _error(self, message: str) -> SpecError:
        return SpecError(self._expression.place, f"in `{self._expression.text[:200]}`: {message}")

    def _step(self, node: ast.expr, names: dict[str, int]) -> int:
        def number(child: ast.expr) -> int:
            return self.number(child, names)

        match node:
            case ast.Constant(value=int(value) | float(value)):
                if value > _LARGEST_F32:
                    raise self._error("a number is too large for f32; for infinity, write inf")
                return self._constant(value)
            case ast.Name(id="inf"):
                return self._constant(math.inf)
            case ast.Name(id=name):
                if name not in names:
                    raise self._error(unknown("name", name, names))
                return names[name]
            case ast.UnaryOp(op=ast.UAdd()):
                return number(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return self._apply("negate", number(node.operand))
            case ast.UnaryOp(op=ast.Not()):
                return self._apply("not", self._condition(node.operand, names))
            case ast.BinOp(op=ast.Pow()):
                exponent = node.right.value if isinstance(node.right, ast.Constant) else None
                if exponent not in range(1, _HIGHEST_POWER + 1):
                    raise self._error(f"** takes a whole exponent from 1 to {_HIGHEST_POWER}")
                return self._fold("*", [number(node.left)] * int(exponent))  # type: ignore[arg-type]
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return self._apply(
                    _ARITHMETIC[type(node.op)], number(node.left), number(node.right)
                )
            case ast.BoolOp():
                conditions = [self._condition(value, names) for value in node.values]
                return self._fold(type(node.op).__name__.lower(), conditions)
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                pairs = pairwise([number(each) for each in (node.left, *node.comparators)])
                symbols = (_COMPARISONS[type(op)] for op in node.ops)
                tests = [self._apply(s, *pair) for s, pair in zip(symbols, pairs, strict=True)]
                return self._fold("and", tests)
            case ast.IfExp():
                test = self._condition(node.test, names)
                return self._apply("select", test, number(node.body), number(node.orelse))
            case ast.Call(func=ast.Name(id=function), keywords=[]):
                return self._call(function, node.args, names)
        raise self._error(f"`{ast.unparse(node)[:200]}` is not allowed")

    def _call(self, function: str, arguments: list[ast.expr], names: dict[str, int]) -> int:
        if function not in FUNCTIONS:
            raise self._error(unknown("function", function, FUNCTIONS))
        if function in _DEFINED:
            parameters, body = _DEFINED[function][0].split(), _DEFINED[function][1]
            if len(arguments) != len(parameters):
                raise self._error(f"{function} takes ({', '.join(parameters)})")
            given = [self._step(argument, names) for argument in arguments]
            tree = ast.parse(body, mode="eval").body
            return self._step(tree, dict(zip(parameters, given, strict=True)))
        if not arguments or (len(arguments) == 1) != (function in _OF_ONE):
            wanted = "one number" if function in _OF_ONE else "two or more numbers"
            raise self._error(f"{function} takes {wanted}")
        operands = [self.number(argument, names) for argument in arguments]
        if function in _OF_ONE:
            return self._apply(function, *operands)
        return self._fold(function, operands)
