"""Makes a spec's epilogues further values of a family's `epilogue` axis."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from tilewright.errors import SpecError
from tilewright.model.epilogue import AXIS, Epilogue
from tilewright.model.expression import parse_expression
from tilewright.model.family import Family, Rule


@cache
def with_epilogues(family: Family, epilogues: tuple[Epilogue, ...]) -> Family:
    """The family itself, if it applies none."""
    can_apply = family.takes_epilogues and AXIS in family.axes
    if not (epilogues and can_apply and family.op and family.op.taken_names):
        return family
    own = family.axes[AXIS]
    for epilogue in epilogues:
        if epilogue.name in own.values:
            raise SpecError(
                epilogue.place,
                f"{epilogue.name!r} is a built-in epilogue of {family.name}; choose another name",
            )
    axis = replace(own, values=(*own.values, *(each.name for each in epilogues)))
    axes = family.axes | {AXIS: axis}
    return replace(
        family,
        axes=axes,
        ids=family.ids.respelt(axes, AXIS, {each.name: each.spelling for each in epilogues}),
        scope=family.scope | {AXIS: axis.kind},
        plan_scope=family.plan_scope | {AXIS: axis.kind},
        rules=family.rules if family.is_helper else [*family.rules, *_rules(epilogues, family)],
        epilogues={each.name: each for each in epilogues},
    )


def _rules(epilogues: tuple[Epilogue, ...], family: Family) -> list[Rule]:
    out_dtype = "out_dtype" if "out_dtype" in family.axes else "dtype"
    wide = tuple(name for name in ("f64", "i32") if name in family.axes[out_dtype].values)
    limits = {
        "epilogue_in_f32": (
            [each for each in epilogues if each.is_smooth],
            f"{out_dtype} not in {wide}" if wide else "True",
            "exp, log and the smooth activations are computed in f32, so f64 and i32 outputs do "
            "not offer them",
        ),
        "epilogue_float8": (
            [each for each in epilogues if each.has_float8],
            "target.fp8 != 'none'",
            "the epilogue reads or rounds to an 8-bit float, and the target has none",
        ),
    }
    return [
        Rule(name, parse_expression(f"{AXIS} != {each.name!r} or {check}", each.place), why)
        for name, (limited, check, why) in limits.items()
        for each in limited
    ]
