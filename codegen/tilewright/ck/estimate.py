"""How long a build of CK's instances takes from scratch."""

from __future__ import annotations

import os

from tilewright.building.build_tree import Limits
from tilewright.building.estimate import Estimate
from tilewright.ck.shards import COMPILE_MIB, listed_by_target, shards_of
from tilewright.space.selection import Selection


def estimate_ck(selection: Selection, limits: Limits, machines: int) -> Estimate:
    cores = len(os.sched_getaffinity(0))
    listed = listed_by_target(selection)
    costs = [shard.build_seconds(len(listed)) for shard in shards_of(selection.spec.name, listed)]
    jobs = max(1, min(limits.jobs, limits.memory_mib // COMPILE_MIB))
    seconds = max(sum(costs) / machines / min(jobs, cores), *costs)
    names = [target.name for target in listed]
    return Estimate(names, selection.count(), jobs, round(seconds), round(sum(costs) / machines))
