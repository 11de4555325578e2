"""`generate`, stopped before each of its changes to the disk in turn."""

import errno
import itertools
import os
import resource
import shutil
import sys

import pytest

from scale_support import plain_spec, results
from tilewright.cli.options import select_from
from tilewright.driver import render_sources
from tilewright.emit.folder import open_folder
from tilewright.emit.generate import write_sources_and_manifest

USERS = {"notes.txt": b"mine", "src/kernels/gfx90a/mine.hpp": b"mine too"}
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
STOPPED = 9

# The children only write files, so another test's threads do not matter.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def generate(folder, sources):
    with open_folder(folder) as opened:
        write_sources_and_manifest(opened, sources)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two sets of sources, each with the folder that an undisturbed run gives."""
    found = []
    for targets, threads in ((["gfx90a", "gfx908"], 64), (["gfx942"], 128)):
        folder = tmp_path_factory.mktemp("version")
        sources = render_sources(select_from(plain_spec(folder, targets, threads=threads), ()))
        generate(folder / "out", sources)
        for name, content in USERS.items():
            (folder / "out" / name).parent.mkdir(exist_ok=True)
            (folder / "out" / name).write_bytes(content)
        found.append((sources, folder / "out"))
    return found


def generate_in_child(folder, sources, prepare):
    """Returns the exit status: 0, STOPPED, or the number of an error."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        prepare()
        generate(folder, sources)
        status = 0
    except OSError as error:
        status = error.errno
    finally:
        os._exit(status)


def at_change(number, act):
    count = itertools.count()

    def hook(event, arguments):
        is_change = event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)
        if is_change and next(count) == number:
            act()

    return lambda: sys.addaudithook(hook)


def die():
    os._exit(STOPPED)


def run_out_of_space():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("act", [die, run_out_of_space])
def test_the_next_run_is_right_wherever_one_stopped(versions, tmp_path, act):
    (_, old_folder), (new, _) = versions
    statuses = []
    while statuses[-8:] != [0] * 8:  # the failure of some steps is harmless
        folder = tmp_path / str(len(statuses))
        shutil.copytree(old_folder, folder)
        statuses.append(generate_in_child(folder, new, at_change(len(statuses), act)))
        assert results(folder).items() >= USERS.items()
        for number, (sources, expected) in enumerate(versions):
            again = shutil.copytree(folder, tmp_path / f"{folder.name}-{number}")
            generate(again, sources)
            assert results(again) == results(expected)
    assert set(statuses) == {0, STOPPED if act is die else errno.ENOSPC}
    assert sum(map(bool, statuses)) > 20


def test_a_write_that_fails_half_way_changes_nothing(versions, tmp_path):
    (_, old_folder), (new, _) = versions
    folder = shutil.copytree(old_folder, tmp_path / "out")
    limit = len(new["src/table.cpp"]) - 1
    assert limit > min(map(len, new.values()))

    def shrink_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert generate_in_child(folder, new, shrink_the_disk) == errno.EFBIG
    assert results(folder) == results(old_folder)
