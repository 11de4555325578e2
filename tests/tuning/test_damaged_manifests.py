"""A manifest with any one value lost or spoilt is refused by name, or else still works."""

import copy
import json

import pytest

import tilewright
from tilewright import TilewrightError
from tilewright.inspection.listing import FolderListing
from tilewright.inspection.report import Report
from tilewright.workload.defaults import defaults_of_library

LOST = object()


def paths_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            if path[-1:] != ("params",) or "dtype" in key:
                yield (*path, key)
                yield from paths_in(value[key], (*path, key))


def spoilt(manifest, path, value):
    parent = manifest = copy.deepcopy(manifest)
    for key in path[:-1]:
        parent = parent[key]
    if value is LOST:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return json.dumps(manifest)


def test_no_damage_gives_a_traceback(folder, monkeypatch):
    monkeypatch.setattr("tilewright.inspection.report.tile_maps", lambda *_: [])
    file = folder / "manifest.json"
    whole, refused = json.loads(file.read_text()), 0
    for path in paths_in(whole):
        for value in (LOST, None, "x", -1, [[]]):
            file.write_text(spoilt(whole, path, value))
            try:
                library = tilewright.load(folder)
                list(map(library.dtypes_of, library.instances()))
                defaults_of_library(library.manifest["instances"])
                Report(FolderListing(folder, ())).data()
            except TilewrightError:
                refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("instances", 1, "resources"), LOST, r"manifest.json .* instances\[1\] lacks 'resources'"),
        (("helpers", 0, "threads"), "64", r"the 'threads' of helpers\[0\] is not a whole number"),
        (("instances", 0), LOST, "lists .* instances, and its library has"),
        (("own_ops",), [{"name": "x"}], "'own_ops' are ill formed"),
    ],
)
def test_the_damage_is_named(folder, path, value, message):
    file = folder / "manifest.json"
    file.write_text(spoilt(json.loads(file.read_text()), path, value))
    with pytest.raises(TilewrightError, match=message):
        tilewright.load(folder)
