"""How much slower than the best each instance of one target is on each problem."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy
from numpy.typing import NDArray

from tilewright.fitting import cover
from tilewright.fitting.planners import Planner
from tilewright.tuning.tuning_file import Key, Timed, Tuning

Times = NDArray[numpy.float64]
_UNMEASURED_MARGIN = 1.05  # an instance that was not timed never passes for the winner


class LossTable:
    def __init__(self, planner: Planner, target: str, tuning: Tuning) -> None:
        self._planner, self._tuning = planner, tuning
        self.column = {instance_id: number for number, instance_id in enumerate(planner.ids)}
        self._keys: dict[tuple[str, bool], list[Key]] = {}
        for key in tuning:
            if key.target == target:
                self._keys.setdefault((key.problem, key.mode == "atomics"), []).append(key)
        self.rows: list[cover.Losses] = []
        self.measured: list[tuple[Key, Sequence[Timed], cover.Losses]] = []

    def add(self, problem: bytes, atomics: bool, estimates: Times) -> None:
        """A row for each device that the problem was tuned on, or else one by the cost model."""
        before = len(self.rows)
        for key in self._keys.get((self._planner.runtime.describe(problem), atomics), []):
            known = (each for each in self._tuning[key] if each.instance in self.column)
            if results := [
                each for each in known if estimates[self.column[each.instance]] < numpy.inf
            ]:
                self.rows.append(cover.losses_of(self._blended(estimates, results)))
                self.measured.append((key, results, self.rows[-1]))
        if len(self.rows) == before:
            self.rows.append(cover.losses_of(estimates))

    def losses(self) -> cover.Losses:
        return numpy.array(self.rows, numpy.int32).reshape(-1, len(self.column))

    def winners(self, kept: Sequence[int]) -> Iterator[tuple[Key, Timed]]:
        """For each tuned problem, the best of the kept instances, if that one was timed."""
        for key, results, losses in self.measured:
            best = losses[kept].min()
            for result in results:
                if (
                    self.column[result.instance] in kept
                    and losses[self.column[result.instance]] == best
                ):
                    yield key, result
                    break

    def _blended(self, estimates: Times, results: Sequence[Timed]) -> Times:
        """The measured times, and the other estimates scaled to the same clock."""
        columns = [self.column[each.instance] for each in results]
        times = numpy.maximum([1000 * each.microseconds for each in results], 1)
        scaled = estimates * numpy.median(times / estimates[columns])
        blended: Times = numpy.maximum(scaled, times.min() * _UNMEASURED_MARGIN)
        blended[columns] = times
        return blended
