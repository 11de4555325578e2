"""A family's requirements and launch expressions as C++.

Each part that does not read the problem is evaluated here, for each instance, and reaches C++ as a
constant in the table. So the code is compiled once for a family, and holds only numbers.
"""

from __future__ import annotations

import ast
from collections.abc import Collection
from itertools import pairwise

from tilewright.errors import SpecError
from tilewright.model.expression import INT, REAL, Checker, Expression, names_in, parse_expression
from tilewright.model.family import Family

_TYPES = {"int": "int64_t", "bool": "bool", "real": "double"}
_CHECKED = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.FloorDiv: "floor_div",
    ast.Mod: "modulo",
    ast.Div: "divide",
}
_SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.And: "&&", ast.Or: "||"},
    **{ast.Not: "!", ast.USub: "-", ast.UAdd: "+"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}


class HostCode:
    def __init__(self, family: Family) -> None:
        assert family.op
        self.family = family
        self.op = family.op
        self._scope, self._in_words = family.plan_scope, self.op.is_generic
        self._known: Collection[str] = family.scope  # without a problem
        self._constants: dict[str, tuple[int, Expression]] = {}
        schedule = {name: e for name, e in family.launch.items() if name in self.op.launch_keys}
        self.checks = [self._translate(rule.check) for rule in family.requires]
        self.check_locals = self._locals([rule.check for rule in family.requires])
        self.schedule = self._members({name: self._translate(e) for name, e in schedule.items()})
        self.schedule_locals = self._locals(list(schedule.values()))
        # These read no axis, so they are the same for every family of the op.
        if declared := self.op.declared:
            self._scope = {n: REAL if n in declared.reals else INT for n in declared.numbers}
            self._in_words, self._known = True, ()
        self.shapes = [
            [self._translate(parse_expression(text, family.place)) for text in tensor.shape]
            for tensor in (self.op.declared.tensors if self.op.declared else ())
        ]
        # Each of the op's checks, with its message and the whole numbers that it reads.
        self.op_checks: list[tuple[str, str, dict[str, str]]] = []
        for text, why in declared.checks if declared else ():
            check = parse_expression(text, family.place)
            whole = sorted(set(check.names) - {*declared.choices} if declared else ())
            read = {n: self._fact(n) for n in whole if self._scope.get(n) == INT}
            self.op_checks.append((self._translate(check), why, read))

    @property
    def constants(self) -> list[Expression]:
        return [expression for _, expression in self._constants.values()]

    def _members(self, schedule: dict[str, str]) -> dict[str, str]:
        """The generic schedule holds an op's own values, and its boxes, in arrays."""
        op = self.op
        if not op.is_generic:
            return schedule
        members = {
            f"values[{n}]": schedule.pop(name, str(default))
            for n, (name, default) in enumerate(op.scheduled.items())
        }
        boxes = {n: schedule.pop(key) for key, n in op.mappable.items() if key in schedule}
        if boxes:
            members["map_mask"] = bin(sum(1 << n for n in boxes))
        for key, n in op.transposable.items():
            if key in schedule:
                members[f"box_transposed[{n}]"] = schedule.pop(key)
        return schedule | members | {f"box_lines[{n}]": lines for n, lines in boxes.items()}

    def _locals(self, users: list[Expression]) -> list[str]:
        needed = self.family.inputs_of(users)
        lines = []
        for name, expression in self.family.planned.items():
            if name in needed:
                code = self._translate(expression)
                lines.append(f"{_TYPES[self.family.plan_scope[name].name]} {name}_ = {code}")
        return lines

    def _translate(self, expression: Expression) -> str:
        return self._code(expression.tree, expression)

    def _code(self, node: ast.expr, whole: Expression) -> str:
        kind = Checker(whole, self._scope).kind(node).name
        if kind not in _TYPES:
            raise SpecError(
                whole.place, f"in `{whole.text}`: a problem can meet only numbers, not {kind}"
            )
        ctype = _TYPES[kind]

        def code(child: ast.expr) -> str:
            return self._code(child, whole)

        if all(name in self._known for name in names_in(node)):
            return self._constant(node, whole, ctype)
        match node:
            case ast.Name(id=name):
                is_local = self._known and name in self.family.planned
                return f"{name}_" if is_local else self._fact(name)
            case ast.UnaryOp():
                return f"{ctype}({_SYMBOLS[type(node.op)]}({code(node.operand)}))"
            case ast.BinOp() if kind == "real" and not isinstance(node.op, ast.Div):
                return f"({code(node.left)} {_SYMBOLS[type(node.op)]} {code(node.right)})"
            case ast.BinOp():
                return f"{_CHECKED[type(node.op)]}({code(node.left)}, {code(node.right)})"
            case ast.BoolOp():
                return f"({f' {_SYMBOLS[type(node.op)]} '.join(map(code, node.values))})"
            case ast.IfExp():
                return f"{ctype}({code(node.test)} ? {code(node.body)} : {code(node.orelse)})"
            case ast.Compare():
                pairs = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
                return f"({' && '.join(self._compare(*pair, op, whole) for pair, op in pairs)})"
            case ast.Call(func=ast.Name(id="min" | "max" as function)):
                result = code(node.args[0])
                for argument in node.args[1:]:
                    result = f"{function}<{ctype}>({result}, {code(argument)})"
                return result
            case ast.Call(func=ast.Name(id=function)):
                return f"expression::{function}({', '.join(map(code, node.args))})"
        raise SpecError(whole.place, f"`{ast.unparse(node)}` cannot depend on the problem")

    def _fact(self, name: str) -> str:
        declared = self.op.declared
        if declared and name.removeprefix("requested_") in declared.choices:
            name = name.removeprefix("requested_")
        if declared and self._in_words and name in declared.words:
            member = "real" if name in declared.reals else "whole"
            return f"facts.words[{declared.words[name]}].{member}"
        if self._in_words and name in self.op.scheduled:
            return f"facts.scheduled[{list(self.op.scheduled).index(name)}]"
        return f"facts.{name}"

    def _compare(self, left: ast.expr, right: ast.expr, op: ast.cmpop, whole: Expression) -> str:
        subject = self._code(left, whole)
        if isinstance(op, ast.In | ast.NotIn):
            items = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
            tests = " || ".join(f"{subject} == {self._code(item, whole)}" for item in items)
            return f"{'!' if isinstance(op, ast.NotIn) else ''}({tests})"
        return f"{subject} {_SYMBOLS[type(op)]} {self._code(right, whole)}"

    def _constant(self, node: ast.expr, whole: Expression, ctype: str) -> str:
        text = ast.unparse(node)
        part = Expression(text, node, names_in(node), whole.place)
        if not part.names:
            (value,) = self.family.evaluator([part])(None, {})
            return f"{ctype}({value + 0!r})"
        slot, _ = self._constants.setdefault(text, (len(self._constants), part))
        return f"{ctype}(constants[{slot}])"
