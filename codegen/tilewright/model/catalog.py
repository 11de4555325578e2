"""The ops and the families that a spec can name. Built-in families are read only when asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from tilewright import paths
from tilewright.errors import Place, SpecError, TilewrightError, unknown
from tilewright.model.epilogue import AXIS, Epilogue
from tilewright.model.epilogue_axis import with_epilogues
from tilewright.model.family import Family, Params
from tilewright.model.family_file import FamilySource, sources_in
from tilewright.model.op import Op, OpFolder
from tilewright.model.op_file import built_in_folders, built_in_ops, read_ops

Named = Iterable[tuple[Path, Place]]


@cache
def _built_in_sources(folder: OpFolder | None) -> list[FamilySource]:
    """Those outside the op folders are for another library's templates, and have no op."""
    files = folder.family_files() if folder else sorted(paths.FAMILIES.glob("*/*.yaml"))
    sources = [source for path in files for source in sources_in(path, may_be_part=True)]
    return sorted(sources, key=lambda source: source.name)


@cache
def _built_in_family(source: FamilySource) -> Family:
    return source.read(built_in_ops())


class Catalog:
    """A spec's own op hides a built-in one of that name, with its families."""

    def __init__(
        self, family_files: Named = (), op_folders: Named = (), epilogues: Iterable[Epilogue] = ()
    ) -> None:
        self.epilogues = tuple(epilogues)
        self._custom_ops: dict[str, Op] = {}
        self.custom_folders: list[OpFolder] = []
        for path, place in op_folders:
            self._add_folder(read_ops(path, place), place)
        files = [file for folder in self.custom_folders for file in folder.family_files()]
        sources = [source for file in files for source in sources_in(file, may_be_part=True)]
        sources += [source for path, place in family_files for source in sources_in(path, place)]
        self._custom: dict[str, Family] = {}
        for source in sorted(sources, key=lambda source: not source.declares_op):
            self._add_family(source.read(self.ops))

    @property
    def ops(self) -> dict[str, Op]:
        return built_in_ops() | self._custom_ops

    def names(self) -> list[str]:
        return [*(source.name for source in self._built_in()), *self._custom]

    def custom(self) -> list[Family]:
        return [with_epilogues(family, self.epilogues) for family in self._custom.values()]

    def find(self, name: str, place: Place) -> Family:
        if name in self._custom:
            return with_epilogues(self._custom[name], self.epilogues)
        for source in self._built_in():
            if source.name == name:
                return with_epilogues(_built_in_family(source), self.epilogues)
        raise SpecError(place, unknown("family", name, self.names()))

    def parse_id(self, text: str) -> tuple[Family, Params]:
        for name in self.names():
            if text.startswith(name):
                family = self.find(name, Place("ID"))
                if params := family.parse_id(text):
                    return family, params
        for epilogue in self.epilogues:
            if f"_{AXIS}_{epilogue.name}_" in text and not epilogue.is_in(text):
                raise TilewrightError(
                    f"{text!r} is for another epilogue of that name; the inputs and the result at "
                    f"{epilogue.place} give {epilogue.spelling}"
                )
        raise TilewrightError(
            f"{text!r} is not an id of {', '.join(self.names())}. For a family or an epilogue of "
            "your own, also name its spec; `tilewright list SPEC` prints ids."
        )

    def of_op(self, op: str) -> list[Family]:
        """Without its helpers."""
        folders = [] if op in self._custom_ops else [self.ops[op].folder]
        built_in = [_built_in_family(s) for s in self._built_in(folders) if s.op_name == op]
        return [
            with_epilogues(family, self.epilogues)
            for family in [*built_in, *self._custom.values()]
            if family.op and family.op.name == op and not family.is_helper
        ]

    def _built_in(self, folders: list[OpFolder | None] | None = None) -> Iterator[FamilySource]:
        for folder in [*built_in_folders(), None] if folders is None else folders:
            for source in _built_in_sources(folder):
                if source.op_name not in self._custom_ops and source.name not in self._custom:
                    yield source

    def _add_folder(self, ops: list[Op], place: Place) -> None:
        folder = ops[0].folder
        assert folder
        if any(other.name == folder.name for other in self.custom_folders):
            raise SpecError(place, f"there is an op folder with the name {folder.name} already")
        if folder.has_planner and any(each.name == folder.name for each in built_in_folders()):
            raise SpecError(place, f"a built-in folder is called {folder.name}; set another `name`")
        self.custom_folders.append(folder)
        for op in ops:
            if self._custom_ops.setdefault(op.name, op) is not op:
                raise SpecError(place, f"another folder has the op {op.name} already")

    def _add_family(self, family: Family) -> None:
        op = family.op
        if op and not op.folder and self._custom_ops.setdefault(op.name, op) != op:
            raise SpecError(
                family.place,
                f"another file declares the op {op.name} otherwise. Declare it once, in the "
                "op.yaml of an op folder.",
            )
        # Families of other ops with `arguments` are hidden, so that a release can add any such op.
        rivals = [
            source
            for source in self._built_in()
            if source.name == family.name
            and (
                (other := self.ops.get(source.op_name)) is None or not other.declared or other is op
            )
        ]
        if rivals or family.name in self._custom:
            raise SpecError(family.place, f"there is a family {family.name} already")
        self._custom[family.name] = family
