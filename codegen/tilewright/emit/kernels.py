"""One target's kernels: the instances, the helpers they share, and the source of each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial

from tilewright.emit.arguments import enclosed
from tilewright.emit.formula import arguments_of, formula_source
from tilewright.emit.host_code import HostCode
from tilewright.emit.line_marks import with_line_directives
from tilewright.emit.shards import shard_by_hash
from tilewright.emit.templates import Template
from tilewright.errors import SpecError, unknown
from tilewright.model.axis import Value
from tilewright.model.catalog import Catalog
from tilewright.model.epilogue import AXIS, Epilogue
from tilewright.model.family import Family
from tilewright.model.op import Op
from tilewright.model.op_file import MAX_HELPERS
from tilewright.model.target import Target
from tilewright.space.selection import Instance


@dataclass(eq=False)
class Kernel:
    instance: Instance
    source: str
    threads: int
    lds_bytes: int
    constants: tuple[float, ...]
    helpers: dict[str, Kernel] = field(default_factory=dict)
    shard: int = -1

    @property
    def helper_slots(self) -> list[Kernel | None]:
        """As in the host table."""
        op = self.instance.family.op
        found = [self.helpers.get(role) for role in (op.helpers if op else ())]
        return found + [None] * (MAX_HELPERS - len(found))

    @property
    def epilogue(self) -> Epilogue | None:
        return self.instance.family.epilogue_of(self.instance.params)

    @property
    def dynamic_lds_bytes(self) -> int:
        return self.lds_bytes if self.instance.target.vendor == "nvidia" else 0


@dataclass
class Shard:
    name: str
    family: Family
    kernels: list[Kernel]


class FamilyEmitter:
    def __init__(self, family: Family) -> None:
        if family.template is None:
            raise SpecError(
                family.place,
                f"{family.name} has no template, so it can be listed and explained, but not built",
            )
        self.host_code = HostCode(family)
        self._template = Template(family.template, partial(_advice_on_undefined, family))
        self._shown = self._template.may_read(family.derived)
        # One function for all, so that each derived value is computed once.
        self._evaluate = family.evaluator(
            [
                *(family.derived[name] for name in self._shown),
                *(family.launch["threads"], family.launch["lds_bytes"]),
                *self.host_code.constants,
            ]
        )
        self.helper_values = {
            role: family.evaluator([use.when, *use.values.values()])
            for role, use in family.helpers.items()
        }

    def kernel(self, instance: Instance) -> Kernel:
        instance_id, family, target, params = instance
        results = self._evaluate(target, params)
        threads, lds_bytes, *constants = results[len(self._shown) :]
        if not 0 < threads <= 1024 or threads % target.wave_size:
            raise SpecError(
                family.launch["threads"].place,
                f"{instance_id} has {threads} threads; a block is whole waves, up to 1024 threads",
            )
        if not 0 <= lds_bytes <= target.lds_bytes:
            raise SpecError(
                family.launch["lds_bytes"].place,
                f"{instance_id} has {lds_bytes} bytes of LDS, and {target.name} allows "
                f"{target.lds_bytes}; add a rule that says so",
            )
        values: dict[str, object] = {
            **params,
            **family.constants,
            "id": instance_id,
            "target": target,
        }
        values.update(zip(self._shown, results, strict=False))
        epilogue = family.epilogue_of(params)
        values.setdefault("arguments_of", partial(arguments_of, instance_id if epilogue else None))
        if epilogue:  # it follows all of the built-in one
            values[AXIS] = "any"
        source = self._template.render(values)
        if family.op and family.op.declared:
            source = enclosed(source, family.op, instance)
        if epilogue:
            out_dtype = params.get("out_dtype", params["dtype"])
            source = formula_source(epilogue, instance_id, str(out_dtype)) + source
        source = with_line_directives(source, instance_id)
        return Kernel(instance, source, threads, lds_bytes, tuple(constants))


def _advice_on_undefined(family: Family, name: str) -> str:
    declared = family.op and family.op.declared
    if declared and name in [*declared.numbers, *(tensor.name for tensor in declared.tensors)]:
        return f"it is known only at run time, where the kernel reads args.{name}"
    if name in family.plan_scope:
        return "it depends on the problem, and a template sees only the instance"
    return unknown("name", name, ["id", "family", "op", "target", *family.axes, *family.derived])


def _structs_of(family: Family) -> object:
    """Equal for families that read the same facts."""
    op = family.op
    return op and (op if op.is_generic else op.folder)


emitter_of = cache(FamilyEmitter)


class TargetKernels:
    def __init__(self, target: Target, instances: Iterable[Instance], catalog: Catalog) -> None:
        self.target = target
        self._catalog = catalog
        self._helpers: dict[str, Kernel] = {}
        self._helper_by_use: dict[tuple[Family, str, tuple[Value, ...], object], Kernel] = {}
        self.instances = [self._with_helpers(instance) for instance in instances]
        self.helpers = [self._helpers[name] for name in sorted(self._helpers)]
        self.shards = self._shard()

    @property
    def ops(self) -> list[Op]:
        return list(dict.fromkeys(shard.family.op for shard in self.shards if shard.family.op))

    def _with_helpers(self, instance: Instance) -> Kernel:
        family = instance.family
        emitter = emitter_of(family)
        kernel = emitter.kernel(instance)
        for role, evaluate in emitter.helper_values.items():
            values = evaluate(self.target, instance.params)
            if values[0]:
                key = (family, role, values, kernel.epilogue)
                if key not in self._helper_by_use:
                    self._helper_by_use[key] = self._helper(
                        family, role, values[1:], kernel.epilogue
                    )
                kernel.helpers[role] = self._helper_by_use[key]
        return kernel

    def _helper(
        self, user: Family, role: str, values: tuple[Value, ...], epilogue: Epilogue | None
    ) -> Kernel:
        use = user.helpers[role]
        family = self._catalog.find(use.family, use.place)
        if _structs_of(family) != _structs_of(user):
            raise SpecError(use.place, f"{family.name} is for another op, with other arguments")
        params = dict(zip(use.values, values, strict=True))
        if epilogue and user.op and user.op.helpers[role] == "after":
            if not family.epilogues:
                raise SpecError(use.place, f"{family.name} cannot apply a spec's epilogue")
            params[AXIS] = epilogue.name
        if params.keys() <= family.axes.keys():
            params = family.with_defaults(params)
        if not family.is_helper or params.keys() != family.axes.keys():
            raise SpecError(
                use.place, f"{family.name} must be a helper, with a value for each axis"
            )
        for name, value in params.items():
            if value not in family.axes[name].values:
                raise SpecError(use.place, unknown(name, value, family.axes[name].values))
        helper = Instance(family.id_of(params), family, self.target, params)
        if helper.id not in self._helpers:
            self._helpers[helper.id] = emitter_of(family).kernel(helper)
        return self._helpers[helper.id]

    def _shard(self) -> list[Shard]:
        by_family: dict[Family, dict[str, Kernel]] = {}
        for kernel in [*self.instances, *self.helpers]:
            by_family.setdefault(kernel.instance.family, {})[kernel.instance.id] = kernel
        shards: list[Shard] = []
        for family in sorted(by_family, key=lambda family: family.name):
            for bits, ids in shard_by_hash(list(by_family[family]), family.shard_size):
                members = [by_family[family][name] for name in ids]
                for kernel in members:
                    kernel.shard = len(shards)
                shards.append(Shard(f"{family.name}-{bits}".rstrip("-"), family, members))
        return shards
