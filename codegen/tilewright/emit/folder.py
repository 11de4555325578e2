"""An output folder that Tilewright shares with its user."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from tilewright.errors import TilewrightError

RECORD = ".tilewright-files.json"
STAGING = ".tilewright-partial"
_VERSION = 1


def holds(path: Path, content: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(content) + 1) == content
    except FileNotFoundError:
        return False


def _write_new(scratch: Path, content: bytes, meant_for: Path) -> None:
    try:
        with open(scratch, "xb") as file:
            file.write(content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(meant_for)) from None


def write_atomically(path: Path, content: bytes) -> None:
    """Readers, and processes that have the old file mapped, never see a part of the new one.

    A symbolic link stays one, and the file that it names keeps its permissions.
    """
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_bytes(content)
        return
    real = Path(os.path.realpath(path))
    scratch = Path(f"{real}{STAGING}")
    scratch.unlink(missing_ok=True)
    try:
        _write_new(scratch, content, path)
        with suppress(FileNotFoundError):
            shutil.copymode(real, scratch)
        os.replace(scratch, real)
    finally:
        scratch.unlink(missing_ok=True)


def write_if_changed(path: Path, content: bytes) -> bool:
    if holds(path, content):
        return False
    write_atomically(path, content)
    return True


class Folder:
    """Only files in the record are ever replaced or removed."""

    def __init__(self, path: Path, lock: int) -> None:
        self.path = path
        self.lock = lock  # a child that inherits this keeps other runs out, too
        self._groups = self._read_record()

    def files(self) -> set[str]:
        return {name for names in self._groups.values() for name in names}

    def check_free(self, files: Mapping[str, bytes]) -> None:
        for name in sorted(files.keys() - self.files()):
            if os.path.lexists(self.path / name) and not holds(self.path / name, files[name]):
                raise TilewrightError(
                    f"{self.path / name} exists, and Tilewright did not write it. "
                    "Move it, or choose another output folder."
                )

    def sync(self, group: str, files: Mapping[str, bytes]) -> int:
        """Make `files` the whole of a group, and return how many had to be written.

        All is written aside before anything is replaced, so a full disk changes nothing.
        """
        for name in filter(_lies_outside, files):
            raise TilewrightError(f"{name} lies outside {self.path}")
        self.check_free(files)
        old = self._groups.get(group, set())
        changed = [name for name, data in files.items() if not holds(self.path / name, data)]
        stale = old - files.keys()
        if not changed and old == files.keys():
            return 0
        # The old and the new are recorded first, so a kill leaves nothing unaccounted for.
        first = [(RECORD, self._record(group, old | files.keys()))] if files.keys() - old else []
        first += [(name, files[name]) for name in changed]
        last = [(RECORD, self._record(group, set(files)))] if stale else []
        staging = self.path / STAGING
        staging.mkdir()
        try:
            for number, (name, content) in enumerate(first + last):
                _write_new(staging / str(number), content, self.path / name)
            for parent in {os.path.dirname(name) for name in changed}:
                (self.path / parent).mkdir(parents=True, exist_ok=True)
            for number, (name, _) in enumerate(first):
                os.replace(staging / str(number), self.path / name)
            for name in stale:
                self._remove(self.path / name)
            if last:
                os.replace(staging / str(len(first)), self.path / RECORD)
        finally:
            shutil.rmtree(staging)
        self._groups[group] = set(files)
        return len(changed)

    def _remove(self, path: Path) -> None:
        if not path.parent.resolve().is_relative_to(self.path.resolve()):
            return  # behind a symbolic link
        path.unlink(missing_ok=True)
        while (path := path.parent) != self.path:
            try:
                path.rmdir()
            except FileNotFoundError:
                continue
            except OSError:  # it holds more
                return

    def _record(self, group: str, names: set[str]) -> bytes:
        groups = {g: sorted(files) for g, files in sorted((self._groups | {group: names}).items())}
        return (json.dumps({"version": _VERSION, "groups": groups}, indent=1) + "\n").encode()

    def _read_record(self) -> dict[str, set[str]]:
        path = self.path / RECORD
        try:
            record = json.loads(path.read_bytes())
            groups = {group: set(names) for group, names in record["groups"].items()}
            for name in filter(_lies_outside, set().union(*groups.values())):
                raise ValueError(f"{name} lies outside the folder")
            if record["version"] != _VERSION:
                raise ValueError("another release wrote it")
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TilewrightError(f"{path} is damaged ({error}); use a new folder") from None
        return groups


def _lies_outside(name: str) -> bool:
    return name.startswith("/") or ".." in name.split("/")


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """Waits for any other Tilewright in the folder. The lock dies with its holders."""
    if path.exists() and not path.is_dir():
        raise TilewrightError(f"{path} is not a folder")
    path.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"note: waiting for another run in {path} to end", file=sys.stderr, flush=True)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        shutil.rmtree(path / STAGING, ignore_errors=True)  # of a run that was killed
        yield Folder(path, descriptor)
    finally:
        os.close(descriptor)
