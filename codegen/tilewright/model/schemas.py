"""The JSON Schemas of schemas/, with the names of this release's ops, axes and targets added."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from tilewright import paths
from tilewright.errors import Place
from tilewright.model.axis import Value
from tilewright.model.catalog import Catalog
from tilewright.model.epilogue import AXIS
from tilewright.model.family_layers import DECLARING_KEYS
from tilewright.model.op import GENERIC_SCHEDULE
from tilewright.model.op_file import built_in_ops
from tilewright.model.target import NATIVE, Targets

Schema = dict[str, Any]


def stored_schema(kind: str) -> Schema:
    schema: Schema = json.loads((paths.SCHEMAS / f"{kind}.schema.json").read_bytes())
    return schema


def spec_schema() -> Schema:
    """A spec that names files of its own may hold any name, so there these are only offered."""
    schema, catalog, targets = stored_schema("spec"), Catalog(), Targets()
    families = [catalog.find(name, Place(name)) for name in catalog.names()]
    families = [family for family in families if not family.is_helper]
    axes: dict[str, dict[Value, None]] = {}
    for axis in (axis for family in families for axis in family.axes.values()):
        axes.setdefault(axis.name, {}).update(dict.fromkeys(axis.values))
    words = {
        "op": list(built_in_ops()),
        "family": [family.name for family in families],
        "preset": sorted({preset for family in families for preset in family.presets}),
    }

    keys = schema["definitions"]["entry"]["properties"]
    for key, names in words.items():
        keys[key]["examples"] = names
    for name, values in axes.items():
        keys[name] = {"allOf": [{"$ref": "#/definitions/values"}], "examples": list(values)}
    built_in = dict.fromkeys(keys, True) | {key: {"enum": names} for key, names in words.items()}
    built_in |= {name: _some_of(list(values)) for name, values in axes.items()}
    schema["definitions"]["built_in_epilogue"] = {"properties": {AXIS: built_in[AXIS]}}
    built_in[AXIS] = True
    schema["definitions"]["built_in_entry"] = {
        "properties": built_in,
        "additionalProperties": False,
    }
    entry = {"$ref": "#/definitions/built_in_entry"}
    plain = {"$ref": "#/definitions/built_in_epilogue"}
    target_names = _some_of([NATIVE, *targets.names()], ":")
    schema["allOf"] = [
        _unless(["families", "ops"], instances={"allOf": [entry], "items": entry}),
        _unless(["families", "ops", "epilogues"], instances={"allOf": [plain], "items": plain}),
        _unless(["target_files"], targets=target_names),
    ]
    return schema


def family_schema() -> Schema:
    schema = stored_schema("family")
    schema["properties"]["op"]["examples"] = list(built_in_ops())
    schema["allOf"] = [_launches(GENERIC_SCHEDULE, (), {"required": ["arguments"]})]
    for op in built_in_ops().values():
        if not op.declared:  # a spec's own op may have a declared one's name
            is_op = {"required": ["op"], "properties": {"op": {"const": op.name}}}
            schema["allOf"].append(_launches(op.launch_keys, op.helpers, is_op))
    return schema


def op_schema() -> Schema:
    """It shares the keys with which a family file can declare an op."""
    schema, family = stored_schema("op"), stored_schema("family")
    del family["definitions"]["layer"]  # it refers to the keys of a family file
    schema["definitions"] |= family["definitions"]
    keys = schema["definitions"]["op"]["properties"]
    keys |= {key: family["properties"][key] for key in ("arguments", *DECLARING_KEYS)}
    schema["properties"] |= keys
    return schema


SCHEMAS = {"spec": spec_schema, "family": family_schema, "op": op_schema}


def _some_of(values: Sequence[Value], marks: str = "") -> Schema:
    """One, a list or a range. Text that holds several, or one of `marks`, is the parser's job."""
    one = {"anyOf": [{"enum": values}, {"type": "string", "pattern": f"[,;\\s{marks}]"}]}
    return {"anyOf": [one, {"type": "array", "items": one}, {"type": "object"}]}


def _unless(keys: Iterable[str], **properties: Schema) -> Schema:
    given = {"anyOf": [{"required": [key]} for key in keys]}
    return {"if": {"not": given}, "then": {"properties": properties}}


def _launches(schedule: Iterable[str], roles: Iterable[str], when: Schema) -> Schema:
    def only(keys: Iterable[str]) -> Schema:
        return {"properties": dict.fromkeys(keys, True), "additionalProperties": False}

    sections = {"launch": only(["threads", "lds_bytes", *schedule]), "helpers": only(roles)}
    return {"if": when, "then": {"properties": sections}}
