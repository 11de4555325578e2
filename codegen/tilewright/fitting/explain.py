"""Which instances accept a problem, in what order, and why the others refuse."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tilewright.errors import Unsupported
from tilewright.fitting.planners import OTHER_SIGNATURE, Planner
from tilewright.run.library import Library
from tilewright.workload.rows import WorkloadRow

Row = dict[str, Any]


def planners_in(directory: Path) -> dict[str, Planner]:
    """The built library itself, with its tuning."""
    library, planners = Library(directory), {}
    for number, target in enumerate(library.manifest["targets"]):
        ids = [each.id for each in library.instances(target=target["name"])]
        planners[target["name"]] = Planner(library.runtime, number, target["fp8"], ids)
    return planners


def ranking(planner: Planner, row: WorkloadRow, atomics: bool) -> tuple[str, list[Row], str]:
    """The problem's name; a row for each instance, the library's choice first; and if all refuse,
    what to do."""
    try:
        problem = planner.problem(row, atomics)
    except Unsupported as refusal:
        return f"{row.dtype} {row.op}", [], str(refusal)
    accepted: dict[str, int] = {}
    advice = ""
    try:
        numbers = planner.runtime.select(planner.target, problem, len(planner.ids))
        accepted = {planner.runtime.instance_id(number): number for number in numbers}
    except Unsupported as refusal:
        advice = str(refusal)
    estimates = dict(zip(planner.ids, planner.estimates(problem), strict=True))
    rows: list[Row] = [
        {
            "rank": rank,
            "id": instance_id,
            "estimated_us": round(float(estimates[instance_id]) / 1000, 2),
            "workspace_bytes": planner.runtime.workspace_bytes(number, problem),
            "rule": "",
            "why": "",
        }
        for rank, (instance_id, number) in enumerate(accepted.items(), 1)
    ]
    blank = dict.fromkeys(("rank", "id", "estimated_us", "workspace_bytes"))
    refused = [
        blank | {"id": instance_id, "rule": refusal[0], "why": refusal[1]}
        for instance_id, refusal in zip(planner.ids, planner.refusals(problem), strict=True)
        if refusal
    ]
    refused.sort(key=lambda each: (each["rule"] == OTHER_SIGNATURE, each["rule"], each["why"]))
    return planner.runtime.describe(problem), rows + refused, advice


def coverage(planner: Planner, row: WorkloadRow, atomics: bool) -> Row:
    """How many instances accept the row, and the library's choice or why there is none."""
    try:
        problem = planner.problem(row, atomics)
        numbers = planner.runtime.select(planner.target, problem, len(planner.ids))
    except Unsupported as refusal:
        return {"accepted_by": 0, "id": None, "why": " ".join(str(refusal).split())}
    return {"accepted_by": len(numbers), "id": planner.runtime.instance_id(numbers[0]), "why": ""}
