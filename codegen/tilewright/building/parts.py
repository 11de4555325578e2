"""A build that is split across machines: each compiles a share of the shards into a part file.

A part is a zip file of the shards' objects, and of part.json, which says what they
were compiled from and with.
"""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.building.embedded import release_id
from tilewright.emit.folder import write_if_changed
from tilewright.errors import Place, SpecError, TilewrightError
from tilewright.manifest import CK_KIND, Manifest, ck_shard_names

VERSION = 1
SUFFIX = ".part"
_LABEL = "part.json"


class Shard(NamedTuple):
    name: str
    cmake_list: str  # the one in src/library.cmake that names it
    object: str


def _shards_of(library: Manifest) -> list[Shard]:
    if library.get("kind") == CK_KIND:
        return [Shard(name, "ck_shards", f"{name}.o") for name in ck_shard_names(library)]
    return [
        Shard(name, f"shards_{target['slug']}", f"{target['slug']}/{name}.co")
        for target in library["targets"]
        for name in target["shards"]
    ]


class Share(NamedTuple):
    number: int  # from 1
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def shards(self, library: Manifest) -> list[Shard]:
        """Dealt in turn, so that each share gets its part of each family."""
        return _shards_of(library)[self.number - 1 :: self.of]

    def objects(self, library: Manifest) -> list[str]:
        return [shard.object for shard in self.shards(library)]

    def cmake_lists(self, library: Manifest) -> dict[str, list[str]]:
        lists: dict[str, list[str]] = {shard.cmake_list: [] for shard in _shards_of(library)}
        for shard in self.shards(library):
            lists[shard.cmake_list].append(shard.name)
        return lists


def parse_share(text: str) -> Share:
    found = re.fullmatch(r"([0-9]{1,5})/([0-9]{1,5})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise SpecError(Place("--shard"), f"{text!r} is not I/N with I from 1 to N, such as 2/8")
    return Share(int(found[1]), int(found[2]))


def encode_part(library: Manifest, share: Share, objects: Path, compilers: list[str]) -> bytes:
    label = {
        "version": VERSION,
        "share": list(share),
        "targets": [each["name"] for each in library["targets"]],
        "source_id": library["source_id"],
        "release_id": release_id(),
        "compilers": compilers,
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as part:
        # A ZipInfo has a fixed date.
        part.writestr(zipfile.ZipInfo(_LABEL), json.dumps(label))
        for name in share.objects(library):
            image = (objects / name).read_bytes()
            part.writestr(zipfile.ZipInfo(name), image, zipfile.ZIP_DEFLATED)
    return data.getvalue()


class Parts:
    """Every part of one build, each once."""

    def __init__(self, given: Sequence[Path]) -> None:
        files = [file for path in given for file in _files_at(path)]
        self._first, self._label = files[0], _read_label(files[0])
        self._files: dict[Share, Path] = {}
        count = self._label["share"].of
        for file in files:
            label = _read_label(file)
            for ours, theirs, what in [
                (count, label["share"].of, "is one of {1} parts, not of {0}"),
                (self._label["source_id"], label["source_id"], "is of another spec or targets"),
                (self._label["release_id"], label["release_id"], "is of another Tilewright"),
                (self._label["compilers"], label["compilers"], "was compiled by {1}, not {0}"),
            ]:
                if ours != theirs:
                    raise TilewrightError(
                        f"{file} does not go with {files[0]}: it {what.format(ours, theirs)}"
                    )
            self._files[label["share"]] = file
        missing = [f"{n}/{count}" for n in range(1, count + 1) if (n, count) not in self._files]
        if missing:
            raise TilewrightError(f"these parts are missing: {', '.join(missing)}")

    @property
    def targets(self) -> list[str]:
        return list(map(str, self._label["targets"]))

    def check(self, library: Manifest) -> None:
        if self._label["release_id"] != release_id():
            raise TilewrightError(f"{self._first} was built by another release of Tilewright")
        if self._label["source_id"] != library["source_id"]:
            raise TilewrightError(f"{self._first} was built from another spec, or an earlier one")

    def unpack(self, library: Manifest, objects: Path) -> None:
        for share, file in self._files.items():
            with _opened(file) as part:
                for name in share.objects(library):
                    (objects / name).parent.mkdir(parents=True, exist_ok=True)
                    write_if_changed(objects / name, part.read(name))


def _files_at(path: Path) -> list[Path]:
    files = sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise TilewrightError(f"{path} holds no part; `tilewright build --shard I/N` writes one")
    return files


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as part:
            yield part
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError) as error:
        raise TilewrightError(f"{file} is damaged, or is not a part: {error}") from None


def _read_label(file: Path) -> dict[str, Any]:
    with _opened(file) as part:
        label = json.loads(part.read(_LABEL))
        if label["version"] != VERSION:
            raise TilewrightError(f"{file} has version {label['version']}; this release reads 1")
        return {
            "share": parse_share("/".join(map(str, label["share"]))),
            **{key: label[key] for key in ("targets", "source_id", "release_id", "compilers")},
        }
