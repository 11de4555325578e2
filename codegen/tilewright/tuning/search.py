"""Finds the fastest right candidate for one workload row."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from tilewright.errors import TilewrightError, Unsupported
from tilewright.tuning.profiler import Candidate
from tilewright.tuning.tuning_file import Timed
from tilewright.tuning.worker import Fault, Worker
from tilewright.workload.rows import WorkloadRow

_SPLITS = (1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 44, 64, 88, 128, 192, 256, 384, 512, 768, 1024)
_SPLIT_LEADERS, _FINALISTS, _FINAL_ROUNDS = 4, 4, 3
_LAUNCH_MICROSECONDS = 30  # what a single run may take beyond its time in a steady stream


def usual_runs(instances: int, runs_to_time: int) -> int:
    """About how many launches a search takes. A leader is mostly tried with three other splits."""
    tried = instances + 3 * min(instances, _SPLIT_LEADERS)
    return tried * (1 + runs_to_time) + _FINAL_ROUNDS * min(instances, _FINALISTS) * runs_to_time


@dataclass
class RowSearch:
    worker: Worker
    row: WorkloadRow
    times: dict[Candidate, float] = field(default_factory=dict)  # of verified candidates only
    failures: dict[Candidate, str] = field(default_factory=dict)

    def run(self, most_instances: int) -> list[Timed]:
        """The winner, then each other instance at its best."""
        for instance in self.worker.call("ranked", self.row)[:most_instances]:
            self._measure(Candidate(instance))
        for leader in self._fastest(_SPLIT_LEADERS):
            self._vary_splits(leader.instance)
        winner, time = self._final()
        results = {winner.instance: Timed(*winner, time)}
        drift = time / self.times[winner]  # of the clocks, since the first pass
        for other in self._fastest(len(self.times)):
            results.setdefault(other.instance, Timed(*other, max(time, self.times[other] * drift)))
        return list(results.values())

    def _fastest(self, count: int) -> list[Candidate]:
        return sorted(self.times, key=self.times.__getitem__)[:count]

    def _time(self, candidate: Candidate, verify: bool) -> float | None:
        hopeless = 2 * min(self.times.values()) + _LAUNCH_MICROSECONDS if self.times else None
        try:
            if verify:
                self.worker.call("verify", self.row, candidate)
            return float(self.worker.call("time", self.row, candidate, hopeless))
        except Unsupported:
            return None
        except Fault as fault:
            self.failures[candidate] = str(fault)
            # An instance that failed once is not trusted with other splits either.
            self.times = {c: t for c, t in self.times.items() if c.instance != candidate.instance}
            return None

    def _measure(self, candidate: Candidate) -> float | None:
        time = self._time(candidate, verify=True)
        if time is not None:
            self.times[candidate] = time
        return time

    def _distinct_splits(self, instance: str) -> Iterator[Candidate]:
        """The runtime raises or lowers splits to its limits, so several counts may run alike."""
        last = None
        for splits in _SPLITS:
            candidate = Candidate(instance, splits)
            try:
                outline = self.worker.call("outline", self.row, candidate)
            except (Unsupported, Fault):
                return
            if outline != last:
                yield candidate
            last = outline

    def _vary_splits(self, instance: str) -> None:
        """More splits help until the device is full, so this stops once they plainly do not."""
        best, misses = float("inf"), 0
        for candidate in self._distinct_splits(instance):
            time = self._measure(candidate)
            if time is None:
                return
            misses = 0 if time < 0.99 * best else misses + 1
            best = min(best, time)
            if misses == 3 or time > 1.5 * best:
                return

    def _final(self) -> tuple[Candidate, float]:
        """Clocks drift as the device warms, so the leaders take turns."""
        samples: dict[Candidate, list[float]] = {c: [] for c in self._fastest(_FINALISTS)}
        for _ in range(_FINAL_ROUNDS):
            for candidate, times in samples.items():
                if candidate in self.times and (time := self._time(candidate, False)) is not None:
                    times.append(time)
        medians = {c: statistics.median(t) for c, t in samples.items() if t and c in self.times}
        medians = medians or self.times
        if not medians:
            reasons = "; ".join(dict.fromkeys(self.failures.values()))
            raise TilewrightError(f"every candidate failed: {reasons}")
        winner = min(medians, key=medians.__getitem__)
        return winner, medians[winner]
