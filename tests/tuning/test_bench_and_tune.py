"""The two commands, from a workload file to the library's choice."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy
import pytest

import tilewright
from support import ROOT, cli
from tilewright.verify.guarded import Arena

anywhere = pytest.mark.parametrize("folder", ["emulated", "gpu"], indirect=True)
MIXED = """name,m,n,k,shape,axes,reduction,c,h,w,y,x,stride_h,pad_w,groups
product,24,16,128
largest,,,,3x700,1,argmax
layer,,1,6,,,,4,6,5,3,2,2,1,2
"""


def workload(folder, text):
    path = folder.parent / "workload.csv"
    path.write_text(text)
    return path


def f32_rows(folder, *depths):
    return workload(folder, "name,dtype,m,n,k\n" + "".join(f"k{k},f32,9,8,{k}\n" for k in depths))


def rows_of(command, folder, path, *options, ok=True):
    result = cli(command, folder, "--workload", path, "--format=json", *options, ok=ok)
    return {row["name"]: row for row in json.loads(result.stdout)}, result.stderr


def entries(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return [line for line in lines if line.count("\t") >= 6 and not line.startswith("#")]


@anywhere
def test_bench_reports_time_and_rates(folder):
    rows, notes = rows_of("bench", folder, workload(folder, MIXED), "--dtype=f16", "--repeats=2")
    work = {
        "product": (2 * 24 * 16 * 128, 2 * (24 * 128 + 128 * 16 + 24 * 16)),
        "largest": (3 * 700, 2 * 3 * 700 + 8 * 3),
        "layer fwd": (2 * 6 * 2 * 6 * 12, 2 * (4 * 6 * 5 + 6 * 12 + 6 * 2 * 6)),
    }
    assert rows.keys() == work.keys()
    for name, (operations, moved) in work.items():
        assert rows[name]["tflops"] * 1e6 * rows[name]["us"] == pytest.approx(operations, rel=0.01)
        assert rows[name]["gbps"] * 1e3 * rows[name]["us"] == pytest.approx(moved, rel=0.01)
    assert ("say nothing about a GPU" in notes) == any(folder.glob("*.emu_*.pack"))


def test_a_row_that_fails_is_named_and_the_others_are_timed(folder):
    path = workload(folder, "name,m,n,k\nodd,8,8,9\neven,8,8,16\n")
    (wide,) = tilewright.load(folder).instances(vec_a=8)
    rows, errors = rows_of("bench", folder, path, "--instance", wide.id, ok=False)
    assert list(rows) == ["even"] and rows["even"]["instance"] == wide.id
    assert "1 of 2 rows failed" in errors and "workload.csv:2: odd:" in errors
    assert "vector_a" in errors


@anywhere
def test_bench_takes_what_tune_chose(folder):
    path = workload(folder, MIXED)
    tuned, _ = rows_of("tune", folder, path, "--repeats=1")
    assert len(tuned) == len(entries(folder / "kernels.tuning.tsv")) == 3
    assert all(row["tried"] > 1 and row["failed"] == 0 for row in tuned.values())
    timed, _ = rows_of("bench", folder, path, "--repeats=1", "--timer=cpu")
    assert [row["instance"] for row in timed.values()] == [r["instance"] for r in tuned.values()]


@anywhere
def test_a_wrong_or_crashing_candidate_is_never_ranked(folder):
    path, output = f32_rows(folder, 7, 11), folder.parent / "new/tuned.tsv"
    rows, notes = rows_of("tune", folder, path, "-o", output)
    assert {name: (row["instance"], row["failed"]) for name, row in rows.items()} == {
        "k7": ("faulty_none", 3),
        "k11": ("faulty_none", 1),
    }
    for words in (
        "faulty_last_element failed with splits=0: element 71 ",
        "faulty_no_output failed with splits=0: element 0 ",
        "faulty_stray_write failed with splits=0: it wrote outside",
        "faulty_crash failed",
    ):
        assert words in notes
    assert output.read_text().count("faulty_") == 2

    library = tilewright.load(folder)
    a = numpy.arange(63, dtype=numpy.float32).reshape(9, 7)
    with Arena(library, library.targets[0]) as arena:
        operands = arena.put(a), arena.put(a[:8].T, strides=(1, 7))
        assert library.steps("gemm", *operands)[0].id != "faulty_none"
        library.use_tuning(output)
        numpy.testing.assert_array_equal(library.gemm(*operands).get(), a @ a[:8].T)


def test_a_row_without_a_right_candidate_gets_no_entry(folder):
    rows, errors = rows_of("tune", folder, f32_rows(folder, 7, 5), "--candidates=1", ok=False)
    assert list(rows) == ["k5"] and "k7: every candidate failed" in errors
    (entry,) = entries(folder / "kernels.tuning.tsv")
    assert "k=5 " in entry


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def interrupt_at_the_hang(folder, path, interruption):
    hanging = folder / "hanging"
    command = [sys.executable, "-m", "tilewright", "tune", folder, "--workload", path]
    with subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPATH": str(ROOT / "codegen"), "HANGING": str(hanging)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job's is off
    ) as tuner:
        try:
            wait_until(lambda: hanging.exists() and hanging.read_text())
        finally:
            tuner.send_signal(interruption)
        wait_until(lambda: has_ended(hanging.read_text()))
        assert "Traceback" not in tuner.communicate()[1]


def test_a_killed_tuner_leaves_its_finished_rows_and_no_process(folder):
    interrupt_at_the_hang(folder, f32_rows(folder, 5, 13), signal.SIGKILL)
    assert len(entries(folder / "kernels.tuning.tsv")) == 1


def test_an_interrupted_run_goes_on_and_outlives_a_hang(folder):
    path, output = f32_rows(folder, 5, 13, 6), folder / "kernels.tuning.tsv"
    interrupt_at_the_hang(folder, path, signal.SIGINT)
    (first,) = entries(output)

    rows, notes = rows_of("tune", folder, path, "--timeout=5")
    assert [(row["tried"] > 0, row["failed"]) for row in rows.values()] == [(0, 0), (1, 1), (1, 0)]
    assert "faulty_hang failed with splits=0: no answer in 5 s" in notes
    assert entries(output)[0] == first and len(entries(output)) == 3


def test_tune_replaces_only_what_is_stale_or_asked_for(folder):
    path, output = f32_rows(folder, 5, 6), folder / "kernels.tuning.tsv"
    line = "{}\temu-gfx942\tf32 rcr gemm (m=9 n=8 k={} batch=1)\tdeterministic\t{}\t0\t123456.00"
    others = ["# mine", line.format("another device", 5, "faulty_none")]
    known = [line.format("emulator", 5, "faulty_none"), line.format("emulator", 6, "removed")]
    output.write_text("\r\n".join(["tilewright-tuning\t1", *others, *known]), "utf-8-sig")

    rows, _ = rows_of("tune", folder, path)
    assert [row["tried"] > 0 for row in rows.values()] == [False, True]
    assert output.read_text().splitlines()[1:4] == [*others, known[0]]
    rows_of("tune", folder, path, "--again")
    assert output.read_text().splitlines()[1:3] == others and len(entries(output)) == 3
    assert output.read_text().count("123456") == 1


def test_tune_leaves_another_kind_of_file_alone(folder):
    path = f32_rows(folder, 5)
    before = path.read_text()
    result = cli("tune", folder, "--workload", path, "-o", path, ok=False)
    assert "workload.csv:1: not a tuning file" in result.stderr and path.read_text() == before


def test_a_name_is_printed_whole_in_an_ascii_locale(folder):
    (folder / "rows.csv").write_text("name,m,n,k\nGröße 层,8,8,8\n", "utf-8")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = cli("bench", folder, "--workload", folder / "rows.csv", "--repeats", 1, env=env)
    assert "Größe 层" in result.stdout
