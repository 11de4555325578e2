"""A built library: its instances, and how a call finds and runs one."""

from __future__ import annotations

import copy
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tilewright import manifest
from tilewright.dtypes import Dtype, stored_as
from tilewright.errors import InvalidProblem, TilewrightError, Unsupported, unknown
from tilewright.ops import OPS
from tilewright.own_ops import out_dtypes_of, own_ops_of
from tilewright.run.abi import Call, Code, Runtime, Step
from tilewright.run.arrays import Array, Framework, framework_of
from tilewright.run.kernel import Kernel, StepArgument
from tilewright.run.operations import Instance, Operations, ProblemMaker
from tilewright.run.own_operation import OwnOperation, OwnProblems
from tilewright.run.problems import Problem, hashable

__all__ = ["Instance", "Library"]

MAX_CACHED_PLANS = 4096


class _Plan(NamedTuple):
    instance: int
    problem: Problem
    workspace_bytes: int


class Library(Operations):
    def __init__(
        self,
        directory: str | os.PathLike[str],
        target: str | None = None,
        jit: bool | str | os.PathLike[str] = False,
    ) -> None:
        self.directory = Path(directory).resolve()
        self.manifest = manifest.read_runnable(self.directory)
        if self.manifest["build_id"] is None:
            raise TilewrightError(f"{directory} is generated but not built; run `tilewright build`")
        self.name: str = self.manifest["name"]
        self.runtime = Runtime(self.directory / self.manifest["library"], self.name)
        if self.runtime.build_id != self.manifest["build_id"]:
            raise TilewrightError(
                f"the manifest and the library in {directory} are from different builds "
                f"({self.manifest['build_id']} and {self.runtime.build_id}); build again"
            )
        if len(self.manifest["instances"]) != self.runtime.instance_count:
            raise TilewrightError(
                f"the manifest in {directory} lists {len(self.manifest['instances'])} instances, "
                f"and its library has {self.runtime.instance_count}; build again"
            )
        self.backends: dict[str, str] = {t["name"]: t["backend"] for t in self.manifest["targets"]}
        self.targets = list(self.backends)
        if target is not None and target not in self.targets:
            raise TilewrightError(unknown(f"target of {self.name}", target, self.targets))
        self._only_target = target
        self._instances = [
            Instance(*(row[key] for key in ("id", "target", "op", "family", "params", "resources")))
            for row in self.manifest["instances"]
        ]
        self._numbers = {(each.id, each.target): n for n, each in enumerate(self._instances)}
        self._jit = jit
        self._recorded: list[Step] | None = None
        self._plans: dict[Hashable, _Plan] = {}
        own = own_ops_of(self.manifest)
        outs = out_dtypes_of(row for row in self.manifest["instances"] if row["op"] in own)
        self._own_ops = {name: OwnProblems(op, self.runtime, outs) for name, op in own.items()}
        for name in self._own_ops.keys() - dir(self):
            setattr(self, name, self.op(name))

    def op(self, name: str) -> OwnOperation:
        """An op that a family file declared. It is also a method, if its name is free."""
        if name not in self._own_ops:
            raise TilewrightError(unknown(f"op of {self.name}'s own", name, self._own_ops))
        return OwnOperation(self._own_ops[name], self._call)

    def instances(self, **wanted: object) -> list[Instance]:
        """Filter by id, op, family, target or any axis. A list means any of its values."""
        own = ("id", "op", "family", "target")
        known = dict.fromkeys([*own, *(name for each in self._instances for name in each.params)])
        if self._only_target:
            wanted.setdefault("target", self._only_target)
        found = self._instances
        for name, value in wanted.items():
            if name not in known:
                raise TilewrightError(unknown("filter", name, known))
            values = list(value) if isinstance(value, list | tuple | set) else [value]
            found = [
                each
                for each in found
                if (getattr(each, name) if name in own else each.params.get(name)) in values
            ]
        return list(found)

    def use_tuning(self, path: str | os.PathLike[str] | None) -> None:
        """Select by this tuning file in place of the one beside the library, or by none."""
        self.runtime.use_tuning(path)
        self._plans.clear()

    def number_of(self, instance: Instance) -> int:
        """What the C interface calls the instance."""
        return self._number(instance.id, instance.target)

    def steps(self, op: str, *arguments: Any, **options: Any) -> list[Step]:
        """What the op's method would launch for these arguments, in order. Nothing runs."""
        if op not in OPS and op not in self._own_ops:
            raise TilewrightError(unknown("op", op, [*OPS, *self._own_ops]))
        recorder = copy.copy(self)
        recorder._recorded = []
        (getattr(recorder, op) if op in OPS else recorder.op(op))(*arguments, **options)
        return recorder._recorded

    def kernel(
        self, code: bytes, name: str, target: str, threads: int, dynamic_lds_bytes: int = 0
    ) -> Kernel:
        """The `extern "C"` kernel of this name in a code object that was compiled at run time."""
        if target not in self.targets:
            raise TilewrightError(unknown(f"target of {self.name}", target, self.targets))
        added = Code(name, code, threads, dynamic_lds_bytes)
        return Kernel(
            self.runtime,
            self.runtime.add_kernel(self.targets.index(target), added),
            self.backends[target],
        )

    def dtypes_of(self, instance: Instance) -> tuple[Dtype, Dtype]:
        """Its input and output types, with f8 and bf8 in its target's encoding."""
        fp8 = self.manifest["targets"][self.targets.index(instance.target)]["fp8"]
        dtype = str(instance.params["dtype"])
        out_dtype = str(instance.params.get("out_dtype", dtype))
        return stored_as(dtype, fp8), stored_as(out_dtype, fp8)

    def target_for(self, backend: str) -> str:
        """The target that serves the backend's current device."""
        only = self._only_target
        if only and self.backends[only] != backend:
            raise Unsupported(_wrong_place(only, backend))
        if backend == "emulator" and backend not in self.backends.values():
            raise Unsupported(
                f"the arrays are on the CPU, and {self.name} was built for "
                f"{', '.join(self.targets)}. Pass GPU arrays, or add a target such as emu-gfx942."
            )
        return only or self.targets[self.runtime.device_target(backend)]

    def _number(self, instance_id: str, target: str) -> int:
        if (instance_id, target) not in self._numbers:
            if not self._jit or target not in self.targets:
                ids = [each.id for each in self._instances if each.target == target]
                raise Unsupported(unknown(f"instance for {target}", instance_id, ids))
            from tilewright.run.jit import Jit

            jit = Jit(self.runtime, self.manifest, None if self._jit is True else self._jit)
            self._numbers[instance_id, target] = jit.add(instance_id, target)
        return self._numbers[instance_id, target]

    def _call(
        self,
        problems: ProblemMaker,
        arrays: Sequence[Array],
        output_slot: int,
        options: Hashable,
        instance: str | Instance | None,
        scalars: Iterable[Any] = (),
    ) -> Array:
        framework = framework_of(arrays[0].__class__)
        device = framework.device(arrays[0])
        addresses = [0] * len(arrays)
        key: list[Hashable] = [options, instance]
        for slot, array in enumerate(arrays):
            if array is not None:
                if framework_of(array.__class__) is not framework:
                    raise InvalidProblem("the arrays come from different array libraries")
                addresses[slot] = address = framework.pointer(array)
                key += (slot, address % 16, framework.signature(array))
        output = arrays[output_slot]
        if output is not None and not framework.is_writable(output):
            raise InvalidProblem("out is read-only")

        with framework.current(device):
            try:
                plan = self._plans.get(frozen := tuple(key))
            except TypeError:
                options = _plain(options, instance)
                plan = self._plans.get(frozen := (options, *key[1:]))
            if plan is None:
                if any(a is not None and framework.device(a) != device for a in arrays):
                    raise InvalidProblem("the arrays are on different devices")
                views = [None if array is None else framework.view(array) for array in arrays]
                plan = self._plan(problems(views, options), addresses, instance, framework, device)
                if len(self._plans) >= MAX_CACHED_PLANS:
                    self._plans.clear()
                self._plans[frozen] = plan
            number, problem, size = plan
            if output is None:
                output = framework.empty(problem.output, device)
                addresses[output_slot] = framework.pointer(output)
            written: tuple[Array, ...] = (output,)
            if problem.further_outputs:
                further = _further_outputs(problem, arrays, addresses, framework, device)
                output = written = (output, *further)
            workspace = framework.workspace(size, device) if size else None
            scratch = framework.pointer(workspace) if size else 0
            packed = problem.at(addresses)
            if self._recorded is None:
                self.runtime.run(number, packed, scratch, size, framework.stream(device))
                framework.note_launch((*arrays, *scalars), written)
            else:
                call, read = Call(number, packed, scratch, size), (*arrays, *scalars)
                self._recorded += (
                    step._replace(argument=StepArgument.of(step.argument, read, written))
                    for step in self.runtime.steps(call, (output, workspace))
                )
        return output

    def _plan(
        self,
        problems: Iterator[Problem],
        addresses: list[int],
        instance: str | Instance | None,
        framework: Framework,
        device: int,
    ) -> _Plan:
        backend = framework.backend(device)
        target = instance.target if isinstance(instance, Instance) else self.target_for(backend)
        if self.backends.get(target, backend) != backend:
            raise Unsupported(_wrong_place(target, backend))
        refusals = []
        for problem in problems:
            packed = problem.at(addresses)
            try:
                if instance is None:
                    (number,) = self.runtime.select(self.targets.index(target), packed, 1)
                else:
                    number = self._number(getattr(instance, "id", str(instance)), target)
                return _Plan(number, problem, self.runtime.workspace_bytes(number, packed))
            except Unsupported as refusal:
                refusals.append(refusal)
        # A refusal by rule says more than one for an output layout that was never built.
        raise min(refusals, key=lambda r: "signature:" in str(r) or "It has" in str(r))


def _plain(options: Any, instance: object) -> Any:
    """For options that came as lists or arrays."""
    plain = options._make(map(hashable, options))
    for name, value in (*plain._asdict().items(), ("instance", instance)):
        try:
            hash(value)
        except TypeError:
            raise InvalidProblem(f"{name} cannot be {value!r}") from None
    return plain


def _further_outputs(
    problem: Problem,
    arrays: Sequence[Array],
    addresses: list[int],
    framework: Framework,
    device: int,
) -> list[Array]:
    """Makes those that were not given, and enters their addresses."""
    outputs = []
    for slot, view in problem.further_outputs:
        outputs.append(framework.empty(view, device) if arrays[slot] is None else arrays[slot])
        if not framework.is_writable(outputs[-1]):
            raise InvalidProblem("out is read-only")
        addresses[slot] = framework.pointer(outputs[-1])
    return outputs


def _wrong_place(target: str, backend: str) -> str:
    place = {"emulator": "the CPU", "hip": "an AMD GPU", "cuda": "an NVIDIA GPU"}[backend]
    return f"the arrays are on {place}, where {target} does not run"
