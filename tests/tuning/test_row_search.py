"""Which candidate wins, given made-up times and faults."""

import pytest

from tilewright.tuning.search import RowSearch
from tilewright.tuning.worker import Fault


class ScriptedWorker:
    def __init__(self, time_of, fails=lambda *_: False, outline_of=lambda splits: (splits,)):
        self.time_of, self.fails, self.outline_of, self.calls = time_of, fails, outline_of, []

    def call(self, method, row, candidate=None, hopeless=None):
        if method == "ranked":
            return ["a", "b", "c"]
        if method == "outline":
            return self.outline_of(candidate.splits)
        self.calls.append((method, candidate))
        if self.fails(method, candidate, self.calls.count((method, candidate))):
            raise Fault("it failed")
        return self.time_of(*candidate)


def b_in_four_splits(instance, splits):
    return {"a": 100, "b": 80, "c": 90}[instance] + 3 * abs(splits - 4)


def test_the_fastest_instance_and_splits_win_and_all_were_verified_first():
    worker = ScriptedWorker(b_in_four_splits)
    assert RowSearch(worker, None).run(3) == [("b", 4, 80), ("c", 4, 90), ("a", 4, 100)]
    for place, (_, candidate) in enumerate(worker.calls):
        assert ("verify", candidate) in worker.calls[: place + 1]


def test_only_as_many_instances_as_asked_for_are_tried():
    assert RowSearch(ScriptedWorker(b_in_four_splits), None).run(1) == [("a", 4, 100)]


@pytest.mark.parametrize(
    "failing", [("verify", ("b", 0), 1), ("verify", ("b", 6), 1), ("time", ("b", 4), 3)]
)
def test_one_failure_at_any_stage_drops_the_whole_instance(failing):
    search = RowSearch(ScriptedWorker(b_in_four_splits, lambda *call: call == failing), None)
    assert search.run(3) == [("c", 4, 90), ("a", 4, 100)]
    assert list(search.failures) == [failing[1]]


def test_splits_that_the_runtime_runs_alike_are_tried_once_and_do_not_end_the_search():
    def within_limits(splits):
        return min(max(splits, 10), 22)

    worker = ScriptedWorker(lambda _, splits: 100 - within_limits(splits), outline_of=within_limits)
    assert RowSearch(worker, None).run(1) == [("a", 22, 78)]
    assert [each.splits for method, each in worker.calls if method == "verify"] == [
        0,
        1,
        11,
        16,
        22,
    ]
