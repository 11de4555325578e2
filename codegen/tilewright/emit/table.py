"""The host table: a row for each kernel, and each family's requirements and schedule."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.declaration import Declaration
from tilewright.dtypes import stored_as
from tilewright.emit.kernels import Kernel, TargetKernels, emitter_of
from tilewright.emit.planners import planners_for
from tilewright.emit.templates import render
from tilewright.errors import SpecError
from tilewright.manifest import pack_name
from tilewright.model.epilogue import Epilogue
from tilewright.model.family import Family
from tilewright.model.op import Op

MAX_DECLARED_OPS = 256  # Kernel::variant numbers them


def ops_in(targets: Sequence[TargetKernels]) -> list[Op]:
    return list(dict.fromkeys(op for target in targets for op in target.ops))


def declarations_in(targets: Sequence[TargetKernels]) -> dict[Declaration, Family]:
    """Of the ops with `arguments`, in the table's order, each with one of its families."""
    families = dict.fromkeys(shard.family for target in targets for shard in target.shards)
    found = {family.op.declared: family for family in families if family.op and family.op.declared}
    ops = sorted(found, key=lambda op: op.name)
    if len(ops) > MAX_DECLARED_OPS:
        raise SpecError(found[ops[-1]].place, f"a library has at most {MAX_DECLARED_OPS} new ops")
    return {op: found[op] for op in ops}


def epilogues_in(targets: Sequence[TargetKernels]) -> list[Epilogue]:
    found = {kernel.epilogue for target in targets for kernel in target.instances}
    return sorted(filter(None, found), key=lambda epilogue: epilogue.name)


def _family_row(kernel: Kernel) -> tuple[Family, Epilogue | None]:
    """The planner hands a helper its instance's epilogue."""
    family = kernel.instance.family
    return family, None if family.is_helper else kernel.epilogue


def render_table(name: str, targets: Sequence[TargetKernels], tuning: str = "") -> bytes:
    kernels = [kernel for target in targets for kernel in target.instances]
    instance_count = len(kernels)
    kernels += [kernel for target in targets for kernel in target.helpers]
    families = sorted({kernel.instance.family for kernel in kernels}, key=lambda f: f.name)
    family_rows = sorted(
        set(map(_family_row, kernels)), key=lambda row: (row[0].name, row[1].name if row[1] else "")
    )
    family_number = {row: number for number, row in enumerate(family_rows)}
    target_number = {each.target.name: number for number, each in enumerate(targets)}
    kernel_number = {kernel: number for number, kernel in enumerate(kernels)}

    declarations = declarations_in(targets)
    keys = [op.key for op in declarations]

    ids: dict[str, int] = {}
    constants: dict[tuple[float, ...], int] = {}
    id_end = constants_end = 0
    rows = []
    for kernel in kernels:
        instance = kernel.instance
        if instance.id not in ids:
            ids[instance.id] = id_end
            id_end += len(instance.id) + 1
        if kernel.constants not in constants:
            _check_exact(kernel)
            constants[kernel.constants] = constants_end
            constants_end += len(kernel.constants)
        helpers = kernel.helper_slots
        rows.append(
            f"{{{ids[instance.id]}, {constants[kernel.constants]}, "
            f"{target_number[instance.target.name]}, {family_number[_family_row(kernel)]}, "
            f"{kernel.shard}, {kernel.threads}, {kernel.dynamic_lds_bytes}, "
            f"{', '.join(map(str, signature_of(kernel, keys)))}, "
            f"{{{', '.join(str(kernel_number[h] if h else -1) for h in helpers)}}}}}"
        )

    first = 0
    target_rows = []
    for each in targets:
        target_rows.append((each.target, first, len(each.instances), pack_name(name, each.target)))
        first += len(each.instances)
    return render(
        "table.cpp.j2",
        name=name,
        families=[emitter_of(family).host_code for family in families],
        declared=[emitter_of(family).host_code for family in declarations.values()],
        family_rows=family_rows,
        epilogues=epilogues_in(targets),
        keys=keys,
        planners=planners_for(ops_in(targets)),
        ids=ids,
        constants=[", ".join([f"{value:.17g}" for value in row]) for row in constants if row],
        rows=rows,
        targets=target_rows,
        instance_count=instance_count,
        tuning=tuning,
    )


def _check_exact(kernel: Kernel) -> None:
    """The table holds doubles."""
    if all(abs(value) <= 2**53 for value in kernel.constants):
        return
    parts = emitter_of(kernel.instance.family).host_code.constants
    part = next(p for p, v in zip(parts, kernel.constants, strict=True) if not abs(v) <= 2**53)
    raise SpecError(part.place, f"`{part.text}` is past 2**53 for {kernel.instance.id}")


def signature_of(kernel: Kernel, keys: Sequence[int] = ()) -> tuple[int, int, int, int]:
    """The types' codes, the variant, and whether it adds atomically.

    `keys` are those of the library's declarations, among which such an op's variant is its place.
    """
    _, family, target, params = kernel.instance
    if family.is_helper or family.op is None:
        return 0, 0, 0, 0
    try:
        dtype = stored_as(str(params["dtype"]), target.fp8)
        out_dtype = stored_as(str(params.get("out_dtype", params["dtype"])), target.fp8)
    except KeyError:
        raise SpecError(
            family.place, f"{target.name} has no 8-bit floats; add a rule on target.fp8"
        ) from None
    if declared := family.op.declared:
        variant = [*keys, declared.key].index(declared.key)
    else:
        variant = family.op.variants.index(str(params[family.op.variant_axis]))
    return dtype.code, out_dtype.code, variant, int(params.get("write") == "atomic")
