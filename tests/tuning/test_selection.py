"""The tuning file, as C and Python both select by it."""

import shutil
import subprocess
from pathlib import Path

import numpy
import pytest

import tilewright
from support import ROOT, need
from tilewright import TilewrightError
from tilewright.tuning.tuning_file import Timed, TuningFile, parse_tuning

HEADER = "tilewright-tuning\t1"
PARTIAL_BYTES = 24 * 16 * 4


@pytest.fixture(scope="module")
def program(builds, tmp_path_factory):
    path, source = (
        tmp_path_factory.mktemp("choose") / "choose",
        Path(__file__).with_name("choose.c"),
    )
    command = [need(shutil.which("cc"), "cc"), source, f"-I{ROOT}/include", "-o", path]
    subprocess.run([*command, f"-L{builds('emulated')}", "-lkernels"], check=True)
    return path


@pytest.fixture
def choose(program, folder):
    """The best instance and its splits, once both languages have agreed on them."""

    def in_both(k=128, atomics=False, tuning=None):
        command = [program, str(k), str(int(atomics)), *filter(None, [tuning])]
        env = {"LD_LIBRARY_PATH": str(folder)}
        size, best, _ = subprocess.check_output(command, env=env, text=True).split()

        library = tilewright.load(folder)
        if tuning:
            library.use_tuning(tuning)
        random = numpy.random.default_rng(0)
        a, b = (random.integers(-2, 3, (rows, k)).astype(numpy.float16) for rows in (24, 16))
        step = library.steps("gemm", a, b.T, deterministic=not atomics)[0]
        assert (step.id, step.blocks) == (best, int(size) // PARTIAL_BYTES or 1)
        numpy.testing.assert_array_equal(library.gemm(a, b.T, deterministic=not atomics), a @ b.T)
        return best, step.blocks

    return in_both


@pytest.fixture
def ids(folder):
    """The one that the cost model prefers, and the fallback."""
    return [each.id for each in tilewright.load(folder).instances(op="gemm", dtype="f16")]


def line(instance, splits=3, device="emulator", target="emu-gfx942", k=128, mode="deterministic"):
    problem = f"f16 rcr gemm (m=24 n=16 k={k} batch=1)"
    return "\t".join([device, target, problem, mode, instance, str(splits), "1.50"])


def write(path, *lines):
    path.write_text("".join(f"{each}\n" for each in (HEADER, *lines)))
    return path


def test_the_file_beside_the_library_overrides_the_cost_model(folder, choose, ids):
    write(folder / "kernels.tuning.tsv", line(ids[0], 2), line(ids[1]))
    assert choose() == (ids[1], 3)
    assert choose(k=136) == (ids[0], 1)
    assert choose(tuning=write(folder / "empty.tsv")) == (ids[0], 1)


@pytest.mark.parametrize(
    "other",
    [{"device": "AMD Instinct MI300X"}, {"target": "emu-gfx90a"}, {"k": 12}, {"mode": "atomics"}],
)
def test_an_entry_for_something_else_is_passed_over(folder, choose, ids, other):
    assert choose(tuning=write(folder / "t.tsv", line(ids[1], **other))) == (ids[0], 1)


def test_an_id_that_is_not_built_is_passed_over(folder, choose, ids):
    assert choose(tuning=write(folder / "t.tsv", line("gemm_removed"))) == (ids[0], 1)


def test_a_winner_that_refuses_these_strides_is_passed_over(folder, ids):
    write(folder / "kernels.tuning.tsv", line(ids[0]))
    a, b = numpy.ones((24, 129), numpy.float16)[:, :128], numpy.ones((16, 128), numpy.float16)
    assert tilewright.load(folder).steps("gemm", a, b.T)[0].id == ids[1]


def test_allowing_atomics_keeps_a_deterministic_entry_until_it_has_its_own(folder, choose, ids):
    assert choose(atomics=True, tuning=write(folder / "t.tsv", line(ids[1]))) == (ids[1], 3)
    both = write(folder / "t.tsv", line(ids[0], 2, mode="atomics"), line(ids[1]))
    assert choose(atomics=True, tuning=both) == (ids[0], 2)


def test_splits_that_the_caller_names_win(folder, ids):
    write(folder / "kernels.tuning.tsv", line(ids[1]))
    a, b = numpy.ones((24, 128), numpy.float16), numpy.ones((16, 128), numpy.float16)
    assert tilewright.load(folder).steps("gemm", a, b.T, instance=ids[1], splits=2)[0].blocks == 2


def test_a_file_as_a_spreadsheet_saves_it(folder, choose, ids):
    lines = ["# by hand", HEADER + "\t" * 5, "\t" * 6, line(ids[1]).replace("1.50", "1,5")]
    (folder / "t.tsv").write_text("\r\n".join(lines), "utf-8-sig")
    assert choose(tuning=folder / "t.tsv") == (ids[1], 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tilewright-tuning\t2\n", "t.tsv:1: not a tuning file of version 1"),
        (f"{HEADER}\n\n{line('a')[:30]}", "t.tsv:3: expected 7 columns"),
        (f"{HEADER}\n{line('a', -1)}", "t.tsv:2: .* whole number of splits"),
        (f"{HEADER}\n{line('a', mode='fast')}", "t.tsv:2: .* deterministic or atomics"),
        (f"{HEADER}\r\n{line('a', mode='Deterministic')}", "t.tsv:2: .* in lower case"),
        (f"{HEADER}\r{line('a', '1_0')}", "t.tsv:2: .* whole number of splits"),
        (f"{HEADER}\n{line('a').replace('1.50', '1e999')}", "t.tsv:2: .* microseconds"),
        (f"{HEADER}\n{line('a')}\tb:0", "t.tsv:2: expected the runners-up"),
        (f"{HEADER}\n{line('')}", "t.tsv:2: expected 7 columns"),
        (f"{HEADER}\n{line('a ')}", "t.tsv:2: a cell has quotes or spaces"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(folder, choose, ids, text, message):
    write(folder / "kernels.tuning.tsv", line(ids[1]))
    (folder / "t.tsv").write_text(text)
    with pytest.raises(TilewrightError, match=message):
        tilewright.load(folder).use_tuning(folder / "t.tsv")
    with pytest.raises(TilewrightError, match=message):
        parse_tuning([text], "t.tsv")
    assert choose() == (ids[1], 3)


@pytest.mark.parametrize("time", ["1234.5", "1234,50", "1,234.50", "1.2345E+03", "12345e-1"])
def test_times_and_runners_up_of_files_that_were_joined(time):
    later = line("b", 2).replace("1.50", time) + "\tc:0:2000  d:4:3000,5"
    (results,) = parse_tuning([f"{HEADER}\n{line('a')}\n{HEADER}\n{later}"], "t.tsv").values()
    assert results == [("b", 2, pytest.approx(1234.5)), ("c", 0, 2000), ("d", 4, 3000.5)]


def test_a_winner_is_recorded_through_a_symbolic_link(tmp_path):
    (tmp_path / "shared").mkdir()
    shared, link = tmp_path / "shared/card.tsv", tmp_path / "t.tsv"
    link.symlink_to("shared/card.tsv")
    keys = ["\t".join(line("a", k=k).split("\t")[:4]) for k in (1, 2)]
    TuningFile(link).record(keys[0], [Timed("a", 1, 1.0)])
    shared.chmod(0o660)
    TuningFile(link).record(keys[1], [Timed("b", 2, 1.0)])
    assert link.is_symlink() and shared.stat().st_mode & 0o777 == 0o660
    assert [TuningFile(shared).winner(key) for key in keys] == [("a", 1), ("b", 2)]


def test_what_is_no_file_or_too_large_is_refused(folder):
    with open(folder / "huge.tsv", "wb") as file:
        file.truncate(1 << 30)
    for name, message in {"absent": "cannot open", ".": "not a file", "huge.tsv": "MiB"}.items():
        with pytest.raises(TilewrightError, match=message):
            tilewright.load(folder).use_tuning(folder / name)
