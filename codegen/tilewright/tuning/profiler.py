"""Times a library's instances on one workload row after another."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.errors import TilewrightError
from tilewright.model.op_file import built_in_ops
from tilewright.run.abi import Timing
from tilewright.run.library import Library
from tilewright.tuning.declared_fixture import DeclaredFixture
from tilewright.tuning.fixture import ROTATION_BYTES, Fixture
from tilewright.verify.runner import why_not_runnable
from tilewright.workload.declared_rows import DeclaredRow
from tilewright.workload.rows import WorkloadRow

_MICROSECONDS_TO_FILL = 3000
_MOST_REPEATS = 60


class Candidate(NamedTuple):
    instance: str
    splits: int = 0


@dataclass(frozen=True)
class Settings:
    directory: Path
    target: str | None = None
    atomics: bool = False
    timer: str = "gpu"
    warmup: int = 1
    repeats: int | None = None  # enough to fill a few milliseconds
    rotate: bool = True


def target_to_measure(library: Library, named: str | None) -> str:
    """The one that was named, else the GPU's, else the first emulated one."""
    obstacles = []
    for target in [named] if named else sorted(library.targets, key=lambda t: t.startswith("emu-")):
        obstacle = why_not_runnable(library, target)
        if obstacle is None:
            return named or library.target_for(library.backends[target])
        obstacles.append(f"{target}: {obstacle}")
    raise TilewrightError(f"nothing can run here ({'; '.join(obstacles)})")


def _fixture_type(row: WorkloadRow) -> type[Fixture[Any]]:
    if isinstance(row, DeclaredRow):
        return DeclaredFixture
    folder = built_in_ops()[row.op].folder
    assert folder
    kind: type[Fixture[Any]] = folder.module("fixture").FIXTURE
    return kind


class Profiler:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.library = Library(settings.directory, settings.target)
        self.target = target_to_measure(self.library, settings.target)
        self._numbers = {
            instance.id: self.library.number_of(instance)
            for instance in self.library.instances(target=self.target)
        }
        self._row: WorkloadRow | None = None

    @property
    def fewest_runs(self) -> int:
        """Of one call of `time`. A slow kernel gets no more."""
        return self._settings.warmup + (self._settings.repeats or 2)

    def fixture(self, row: WorkloadRow) -> Fixture[Any]:
        if row != self._row:
            self.close()
            kind = _fixture_type(row)
            self._fixture = kind(self.library, self.target, row, self._settings.atomics)
            self._row = row
        return self._fixture

    def close(self) -> None:
        if self._row:
            self._fixture.close()
            self._row = None

    def key(self, row: WorkloadRow) -> str:
        fixture = self.fixture(row)
        return self.library.runtime.tuning_key(fixture.target, fixture.query())

    def ranked(self, row: WorkloadRow) -> list[str]:
        """The instances that accept the row, as selection orders them."""
        fixture, runtime = self.fixture(row), self.library.runtime
        numbers = runtime.select(fixture.target, fixture.query(), len(self._numbers))
        return [runtime.instance_id(number) for number in numbers]

    def first_listed(self, row: WorkloadRow) -> str:
        """What a caller gets who takes the first supported instance of the plain list."""
        return min(self.ranked(row), key=self._numbers.__getitem__)

    def outline(self, row: WorkloadRow, candidate: Candidate) -> tuple[int, ...]:
        return self.fixture(row).outline(self._numbers[candidate.instance], candidate.splits)

    def verify(self, row: WorkloadRow, candidate: Candidate) -> None:
        self.fixture(row).verify(self._numbers[candidate.instance], candidate.splits)

    def time(self, row: WorkloadRow, candidate: Candidate, hopeless: float | None = None) -> float:
        """Microseconds. A candidate whose first run takes over `hopeless` gets no second."""
        fixture, settings = self.fixture(row), self._settings
        number, repeats = self._numbers[candidate.instance], settings.repeats
        if repeats is None:
            once = fixture.time(number, candidate.splits, Timing(settings.timer))
            if hopeless is not None and once > hopeless:
                return once
            repeats = max(1, min(_MOST_REPEATS, round(_MICROSECONDS_TO_FILL / max(once, 1))))
        rotation = ROTATION_BYTES if settings.rotate else 0
        timing = Timing(settings.timer, settings.warmup, repeats, rotation)
        return fixture.time(number, candidate.splits, timing)
