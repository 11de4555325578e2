"""Lets `build` skip generation, the one step whose time grows with the library, when it can."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilewright import paths
from tilewright.building.build_tree import WORK, BuildTree, Limits, open_tree, settings
from tilewright.emit.folder import write_atomically

if TYPE_CHECKING:
    from tilewright.model.spec import Spec

_VERSION = 1
_OP_PARTS = ("families", "kernels", "planner")
Summary = dict[str, Any]


class Shortcut:
    """Make it before the spec is read."""

    def __init__(self, spec: Path, targets: Sequence[str], directory: Path) -> None:
        self._started = time.time_ns()
        self._targets, self._directory = targets, directory
        self._request = [_VERSION, str(spec.absolute()), list(targets), settings()]
        self._request.append(str(directory.resolve()))
        self._file = directory / WORK / ".finished.json"

    def take(self, limits: Limits, say: Callable[[str], None]) -> Summary | None:
        """What the last build reported, if this one would change nothing."""
        if not self._last_build():
            return None
        with open_tree(self._directory) as tree:
            last = self._last_build()  # again, now that no other run is here
            if not last or _state_of(last["inputs"], last["beside"]) != last["input_state"]:
                return None
            native = _native() if last["native"] else None
            if native != last["native"]:
                return None
            if _state_of(_outputs(tree, last["name"])) != last["output_state"]:
                return None
            tree.make(limits)  # only Ninja or Make knows the headers
            if _state_of(_outputs(tree, last["name"])) != last["output_state"]:
                return None
        if native:
            say(native)
        summary: Summary = last["summary"]
        return summary

    def leave(self, spec: Spec, tree: BuildTree, summary: Summary) -> None:
        from tilewright.building.inputs import generator_inputs

        inputs = [str(path.absolute()) for path in generator_inputs(spec)]
        # A new file in one of these may stand in for a built-in one, or be a new family.
        beside = [family.files[0].parent.absolute() for family in spec.catalog.custom()]
        for folder in spec.catalog.custom_folders:
            parts = filter(Path.is_dir, (folder.path / part for part in _OP_PARTS))
            beside += [path.absolute() for path in (folder.path, *parts)]
        beside += [paths.TARGETS, paths.FAMILIES, paths.OPS, *paths.op_family_folders()]
        folders = sorted(set(map(str, beside)))
        input_state = _state_of(inputs, folders)
        if any(_edited_since(path, self._started) for path in inputs):
            return
        asked = self._targets or [node.text() for node in spec.target_names]
        last = {
            "request": self._request,
            "name": spec.name,
            "native": _native() if "native" in " ".join(asked).lower() else None,
            "inputs": inputs,
            "beside": folders,
            "input_state": input_state,
            "output_state": _state_of(_outputs(tree, spec.name)),
            "summary": summary,
        }
        write_atomically(self._file, json.dumps(last).encode())

    def _last_build(self) -> dict[str, Any] | None:
        try:
            last: dict[str, Any] = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return None
        return last if last.get("request") == self._request else None


def _native() -> str:
    from tilewright.building.native import choose_native
    from tilewright.model.target import Targets

    target, why = choose_native(Targets())
    return f"native is {target.name}: {why}"


def _outputs(tree: BuildTree, name: str) -> list[str]:
    ours = [f"{tree.path.parent}/{file}" for file in sorted(tree.folder.files())]
    return ours + sorted(map(str, (tree.path / name).glob("*")))


def _edited_since(path: str, moment: int) -> bool:
    """Or it is a pipe, which has no state to compare."""
    return not os.path.isfile(path) or os.stat(path).st_ctime_ns >= moment


def _state_of(files: Iterable[str], folders: Iterable[str] = ()) -> str:
    """Unlike the time of modification, ctime cannot be set back."""
    try:
        stamps = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files)]
        listings = [sorted(os.listdir(folder)) for folder in folders]
    except OSError:
        return os.urandom(8).hex()  # like no other
    return hashlib.sha256(ascii([stamps, listings]).encode()).hexdigest()
