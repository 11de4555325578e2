"""The instances that a spec selects on its targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.errors import SpecError
from tilewright.model.family import Family, Params, Rule
from tilewright.model.spec import Entry, Spec
from tilewright.model.target import Target
from tilewright.space.search import MAX_POINTS, Outcome, Search, decoder, strides_of

MAX_INSTANCES = 500_000  # in a library
MAX_REPEATS = 2_000_000
WORKLOAD_RULE = ("workload", "other instances serve the workload better, or the budget is spent")


class Instance(NamedTuple):
    id: str
    family: Family
    target: Target
    params: Params


class Finding(NamedTuple):
    """What one entry found in one family on one target: an outcome for each box of the preset."""

    family: Family
    target: Target
    outcomes: list[Outcome]


@dataclass
class Selection:
    spec: Spec
    points: dict[Target, dict[Family, set[int]]]
    notes: list[str] = field(default_factory=list)
    tuning: str = ""  # a tuning file for the library to carry
    # The candidates that each rule removed, by target, family, rule and reason.
    removed: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)

    def add(self, finding: Finding) -> None:
        family, target, outcomes = finding
        for outcome in outcomes:
            if outcome.points:
                self.points[target].setdefault(family, set()).update(outcome.points)
            for rule, count in outcome.removed:
                if count:
                    self.removed[target.name, family.name, rule.name, rule.why] += count

    def merge(self, other: Selection) -> None:
        for target, found in other.points.items():
            for family, points in found.items():
                self.points[target].setdefault(family, set()).update(points)
        self.removed.update(other.removed)

    def keep_for_workload(self, target: Target, ids: Collection[str]) -> None:
        for family, points in list(self.points[target].items()):
            kept = {point for point in points if family.id_of(decoder(family)(point)) in ids}
            self.removed[(target.name, family.name, *WORKLOAD_RULE)] += len(points) - len(kept)
            self.points[target][family] = kept
            if not kept:
                del self.points[target][family]

    def count(self) -> int:
        return sum(len(points) for found in self.points.values() for points in found.values())

    def families(self) -> list[Family]:
        found = {family for by_family in self.points.values() for family in by_family}
        return sorted(found, key=lambda family: family.name)

    def keep(self, filters: Mapping[Family, Sequence[Rule]]) -> None:
        """Drop the instances that fail their family's filters, and the families without any."""
        for target, found in self.points.items():
            for family, points in found.items():
                test = family.evaluator(rule.check for rule in filters.get(family, ()))
                decode = decoder(family)
                found[family] = {
                    point
                    for point in points
                    if family in filters and all(test(target, decode(point)))
                }

    def instances(self, target: Target) -> Iterator[Instance]:
        """Op by op, the highest rank first. No spec can change the order of two instances."""
        families = self.families()
        order = sorted((family.op.code, family.op.name) for family in families if family.op)
        ops = [name for _, name in order]
        keys: list[tuple[int, float, int, int]] = []
        for family, points in self.points[target].items():
            op = ops.index(family.op.name) if family.op else len(ops)
            number, decode = families.index(family), decoder(family)
            rank = family.evaluator([family.rank]) if family.rank else None
            keys += ((op, -rank(target, decode(p))[0] if rank else 0, number, p) for p in points)
        keys.sort()
        seen: set[str] = set()
        for _, _, number, point in keys:
            family = families[number]
            params = decoder(family)(point)
            instance_id = family.id_of(params)
            if instance_id in seen:
                raise SpecError(
                    family.place, f"two instances get the id {instance_id}; separate its parts"
                )
            seen.add(instance_id)
            yield Instance(instance_id, family, target, params)


def search_entry(entry: Entry, targets: Sequence[Target]) -> Iterator[Finding]:
    for family, boxes in entry.choices:
        searches = [Search(family, box, entry.place) for box in boxes]
        for target in entry.among(targets):
            yield Finding(family, target, [search.run(target) for search in searches])


def select(spec: Spec, targets: Sequence[Target], most: int = MAX_POINTS) -> Selection:
    """Stops as soon as there are more than `most` instances."""
    selection = Selection(spec, {target: {} for target in targets})
    repeats_left = MAX_REPEATS
    for entry in spec.entries:
        assert not entry.workload, "fitting.selection.select_spec takes these"
        if not entry.among(targets):
            continue
        findings = []
        for finding in search_entry(entry, targets):
            findings.append(finding)
            before = selection.count()
            selection.add(finding)
            found = sum(len(outcome.points) for outcome in finding.outcomes)
            repeats_left -= found - (selection.count() - before)
            if repeats_left < 0:
                raise SpecError(
                    entry.place,
                    f"by here, the entries repeat over {MAX_REPEATS:,} instances that others "
                    "selected already. Remove the entries that overlap.",
                )
            if selection.count() > most:
                raise SpecError(
                    entry.place,
                    f"the spec has at least {selection.count():,} instances, and the most is "
                    f"{most:,}. Name fewer targets, or fewer values for some axes, add `where`, "
                    "or use `preset: default`.",
                )
        served = {f.target for f in findings if any(outcome.points for outcome in f.outcomes)}
        if not served:
            raise SpecError(
                entry.place, f"this entry selects nothing:{reasons_for_nothing(findings)}"
            )
        for target in entry.among(targets):
            on_target = [finding for finding in findings if finding.target == target]
            gaps = _unused_values(entry, on_target)
            if target not in served:
                reasons = reasons_for_nothing(on_target)
                selection.notes.append(
                    f"{entry.place}: this entry is skipped for {target.name}:{reasons}"
                )
            elif gaps:
                selection.notes.append(f"{entry.place}: no instance for {target.name} has {gaps}")
    return selection


def reasons_for_nothing(findings: list[Finding]) -> str:
    lines = []
    for family, target, outcomes in findings:
        rules = dict.fromkeys(
            outcome.last_to_remove() for outcome in outcomes if not outcome.points
        )
        # Presets have parts for other targets; that those fall away explains nothing.
        own = [r for r in rules if r.name != "where" or not _is_from(family, r)] or list(rules)
        lines += [f"\n  {family.name} on {target.name}: {rule.name}: {rule.why}" for rule in own]
    return "".join(dict.fromkeys(lines))


def _is_from(family: Family, rule: Rule) -> bool:
    return any(rule.check.place.file == str(path) for path in family.files)


def _unused_values(entry: Entry, findings: list[Finding]) -> str:
    gaps = []
    for name, named in entry.named.items():
        if len(named) == 1:
            continue
        used = set()
        for family, _, outcomes in findings:
            values, stride = family.axes[name].values, strides_of(family)[name]
            for outcome in outcomes:
                used |= {values[point // stride % len(values)] for point in outcome.points}
        gaps += [f"{name}={value}" for value in named if value not in used]
    return " or ".join(gaps)
