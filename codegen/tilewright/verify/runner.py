"""`tilewright check`: every runnable instance against the reference."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from tilewright.errors import TilewrightError, Unsupported
from tilewright.model.op_file import built_in_ops
from tilewright.run.library import Instance, Library
from tilewright.verify.declared_cases import declared_cases
from tilewright.verify.declared_reference import load_reference
from tilewright.verify.guarded import Mismatch


class Case(Protocol):
    def run(self, library: Library, instance: Instance, seed: int = 0) -> None: ...


def cases_of(library: Library, instance: Instance) -> Iterator[Case]:
    if instance.op in library.declarations:
        return declared_cases(library, instance)
    folder = built_in_ops()[instance.op].folder
    assert folder
    cases: Iterator[Case] = folder.module("reference").cases(library, instance)
    return cases


@dataclass
class Report:
    id: str
    target: str
    status: str = "passed"  # or "failed", or "not run"
    passed: int = 0  # cases
    refused: int = 0
    detail: str = ""


def why_not_runnable(library: Library, target: str) -> str | None:
    if library.backends[target] == "emulator":
        return None
    try:
        library.runtime.device_target(library.backends[target])
    except TilewrightError as error:
        return str(error)
    return None


def check_instance(library: Library, instance: Instance) -> Report:
    report = Report(instance.id, instance.target)
    case: Case | str = "loading"
    try:
        try:
            library.runtime.prepare(library.number_of(instance))
        except Unsupported as refusal:  # it is for another device of this vendor
            return Report(instance.id, instance.target, "not run", detail=str(refusal))
        for case in cases_of(library, instance):
            try:
                case.run(library, instance, zlib.crc32(f"{instance.id} {case}".encode()))
                report.passed += 1
            except Unsupported:
                report.refused += 1
    except (Mismatch, TilewrightError) as error:
        report.status, report.detail = "failed", f"{case}: {error}"
    if report.status == "passed" and report.passed == 0:
        report.status, report.detail = "failed", "it accepted none of the cases"
    return report


def check_library(library: Library) -> Iterator[Report]:
    for op in library.declarations.values():
        load_reference(op)
    obstacles = {target: why_not_runnable(library, target) for target in library.targets}
    for instance in library.instances():
        if obstacle := obstacles[instance.target]:
            yield Report(instance.id, instance.target, "not run", detail=obstacle)
        else:
            yield check_instance(library, instance)
