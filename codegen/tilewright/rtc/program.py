"""What goes into a run-time compile, and how an id leads to it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tilewright.building.embedded import device_headers, run_time_options
from tilewright.emit.kernels import Kernel, TargetKernels
from tilewright.emit.templates import render
from tilewright.errors import Place, TilewrightError, Unsupported
from tilewright.model.catalog import Catalog
from tilewright.model.epilogue import Epilogue
from tilewright.model.spec import read_spec
from tilewright.model.target import Targets
from tilewright.space.explain import failed_rules
from tilewright.space.selection import Instance

SpecPath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Program:
    source: str
    headers: Mapping[str, str] = field(repr=False)  # by the name that #include uses
    options: tuple[str, ...]
    architecture: str
    backend: str


def program_of(instance_id: str, target: str, spec: SpecPath = None) -> Program:
    """The program of any valid instance or helper. A spec adds its own declarations."""
    return program_of_kernel(kernels_of(instance_id, target, spec).instances[0])


def program_of_kernel(kernel: Kernel) -> Program:
    _, family, target, _ = kernel.instance
    source = render("kernel.hpp.j2", family=family, kernel=kernel).decode()
    options = run_time_options(target.backend, target.architecture, target.generation)
    folder = family.op and family.op.folder
    headers = device_headers([folder] if folder else [])
    return Program(source, headers, options, target.architecture, target.backend)


def kernels_of(
    instance_id: str, target_name: str, spec: SpecPath = None, epilogues: Iterable[Epilogue] = ()
) -> TargetKernels:
    """The one instance, with its helpers. Its epilogue is among `epilogues`, or the spec's."""
    read = read_spec(Path(spec)) if spec else None
    catalog, targets = (read.catalog, read.targets) if read else (Catalog(), Targets())
    catalog.epilogues = tuple(e for e in epilogues if e.is_in(instance_id)) or catalog.epilogues
    target = targets.find(target_name, Place("target"))
    try:
        family, params = catalog.parse_id(instance_id)
    except TilewrightError as error:
        raise Unsupported(str(error)) from None
    for rule, _ in failed_rules(family, target, params, family.rules):
        raise Unsupported(f"{instance_id} is not valid on {target.name}: {rule.name}: {rule.why}")
    return TargetKernels(target, [Instance(instance_id, family, target, params)], catalog)
