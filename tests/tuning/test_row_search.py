"""Which candidate wins, given made-up times and faults."""

import pytest

from tilewright.tuning.search import RowSearch
from tilewright.tuning.worker import Fault
from tilewright.tuning.workload import read_workload


class ScriptedWorker:
    def __init__(self, time_of, fails=lambda *_: False):
        self.time_of, self.fails, self.calls = time_of, fails, []

    def call(self, method, row, candidate=None, hopeless=None):
        if method == "ranked":
            return ["a", "b", "c"]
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


@pytest.mark.parametrize(
    ("text", "fewest"),
    [
        ("m,n,k\n2048,2048,524288", 1),
        ("m,n,k\n2048,2048,524289", 2),
        ("n,c,h,w,k,y,x,direction\n5,2048,1024,1024,2048,1,1,fwd", 1),
        ("n,c,h,w,k,y,x,direction\n5,2048,1024,1024,2048,1,1,bwd_weight", 11),
    ],
)
def test_speed_never_buys_a_split_that_is_long_enough_to_lose_digits(tmp_path, text, fewest):
    (tmp_path / "rows.csv").write_text(text)
    (row,) = read_workload(tmp_path / "rows.csv")
    worker = ScriptedWorker(lambda _, splits: 100 + (splits or 50))
    assert RowSearch(worker, row).run(1)[0].splits == fewest
