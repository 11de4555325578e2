"""A declared epilogue as C++. tilewright/device/tile/formula.hpp says how kernels use it.

Inputs and steps have numbers there, so no name of the spec reaches the code.
"""

from __future__ import annotations

import math

from tilewright.dtypes import SIZES
from tilewright.emit.templates import render
from tilewright.model.epilogue import OUT_DTYPE, Epilogue
from tilewright.model.formula import CONDITIONS, ROUNDINGS, Step

_FORMS = {
    **{symbol: f"{{}} {symbol} {{}}" for symbol in (*"+-*/<>", "<=", ">=", "==", "!=")},
    **{"and": "{} && {}", "or": "{} || {}", "not": "!{}", "negate": "-{}"},
    **{"select": "{} ? {} : {}", "min": "minimum({}, {})", "max": "maximum({}, {})"},
    **{name: f"{name}({{}})" for name in ("relu", "sigmoid", "gelu", "gelu_tanh", "silu")},
    **{"exp": "exponential({})", "log": "natural_log({})", "tanh": "hyperbolic_tangent({})"},
    **{"abs": "absolute({})", "sqrt": "square_root({})", "round": "round_to_even({})"},
    **{name: f"widen(narrow<{dtype}>({{}}))" for name, dtype in ROUNDINGS.items()},
}


def arguments_of(kernel_id: str | None, plain: str) -> str:
    """The type of a kernel's argument. One without a declared epilogue has no id here."""
    return f"tw::formula::{kernel_id}::With<{plain}>" if kernel_id else plain


def formula_source(epilogue: Epilogue, kernel_id: str, out_dtype: str) -> str:
    """It declares tw::formula::ID::With<Args>, the kernel's argument."""
    tensors = {
        number: (out_dtype if each.dtype == OUT_DTYPE else each.dtype, each.kind)
        for number, each in enumerate(epilogue.inputs)
        if each.is_tensor
    }
    return render(
        "formula.hpp.j2",
        id=kernel_id,
        tensors=tensors,
        matrix_bytes=sum(SIZES[dtype] for dtype, kind in tensors.values() if kind == "matrix"),
        vector_bytes=sum(SIZES[dtype] for dtype, kind in tensors.values() if kind != "matrix"),
        scalars=[n for n in range(len(epilogue.inputs)) if n not in tensors],
        steps=[
            ("bool" if step.operation in CONDITIONS else "Real", _code(step, epilogue))
            for step in epilogue.steps
        ],
    ).decode()


def _code(step: Step, epilogue: Epilogue) -> str:
    if step.operation == "sum":
        return "values[i]"
    if step.operation == "input":
        name = f"input{step.number}"
        return f"widen({name}[i])" if epilogue.inputs[int(step.number)].is_tensor else name
    if step.operation == "constant":
        is_finite = math.isfinite(step.number)
        return f"Real({step.number!r})" if is_finite else "bit_cast<float>(0x7f800000u)"
    return _FORMS[step.operation].format(*(f"t{operand}" for operand in step.operands))
