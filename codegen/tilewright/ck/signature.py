"""How a family's values become the arguments of CK's template. signatures.yaml has the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta
import yaml

from tilewright.errors import Place
from tilewright.model.axis import Value
from tilewright.model.catalog import Catalog
from tilewright.model.expression import parse_expression
from tilewright.model.family import Family, Rule

FILE = Path(__file__).with_name("signatures.yaml")


@cache
def _document() -> dict[str, Any]:
    document: dict[str, Any] = yaml.safe_load(FILE.read_bytes())
    return document


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
    environment.globals.update(_document()["words"])
    return environment


class Parameter:
    """One parameter of a template, and the axes that decide its argument."""

    def __init__(self, name: str, pattern: str, family: Family) -> None:
        self.name = name
        read = jinja2.meta.find_undeclared_variables(_environment().parse(pattern))
        self._names = sorted(read & family.scope.keys())
        expressions = [parse_expression(each, family.place) for each in self._names]
        self.axes = sorted(family.inputs_of(expressions) & family.axes.keys())
        self._evaluate = family.evaluator(expressions)
        self._template = _environment().from_string(pattern)
        self._rendered: dict[tuple[Value, ...], str] = {}

    def argument(self, params: Mapping[str, Value]) -> str:
        key = tuple([params[axis] for axis in self.axes])
        if key not in self._rendered:
            values = zip(self._names, self._evaluate(None, params), strict=True)
            self._rendered[key] = self._template.render(values)
        return self._rendered[key]


@dataclass(eq=False)
class CppTemplate:
    name: str
    header: str
    parameters: list[Parameter]

    def arguments(self, params: Mapping[str, Value]) -> dict[str, str]:
        return {parameter.name: parameter.argument(params) for parameter in self.parameters}


@dataclass(eq=False)
class RunTimeForm:
    template: CppTemplate
    kernel: str  # the Jinja template of its entry point
    rule: Rule


@dataclass(eq=False)
class Signature:
    family: Family
    template: CppTemplate
    defaults: dict[str, str]
    interface: CppTemplate
    run_time: RunTimeForm | None


def family_names() -> list[str]:
    return list(_document()["signatures"])


def usual_aliases() -> str:
    return str(_document()["aliases"])


@cache
def signature_of(family_name: str) -> Signature:
    place = Place(str(FILE))
    family, data = Catalog().find(family_name, place), _document()["signatures"][family_name]
    parameters = {
        name: Parameter(name, pattern, family)
        for group in data["parameters"]
        for name, pattern in group.items()
    }

    def template(fields: Mapping[str, Any], names: list[str]) -> CppTemplate:
        header = f"ck/tensor_operation/gpu/device/{fields['header']}"
        return CppTemplate(fields["template"], header, [parameters[name] for name in names])

    run_time = None
    if twin := data.get("run_time"):
        kept = [name for name in parameters if name not in twin.get("without", ())]
        check = parse_expression(twin.get("check", "True"), place)
        rule = Rule("run_time", check, twin.get("why", ""))
        run_time = RunTimeForm(template(data | twin, kept), twin["kernel"], rule)
    interface = template(data["interface"], data["interface"]["parameters"])
    return Signature(
        family, template(data, list(parameters)), data["defaults"], interface, run_time
    )
