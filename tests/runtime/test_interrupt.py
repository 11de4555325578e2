"""Ctrl-C during an emulated run."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy
import pytest

from support import ROOT, build, cli

SUM = {"op": "reduce", "dtype": "f32", "reduction": "sum", "preset": "minimal"}
GEMM = {"family": "plain_gemm", "dtype": "f32", "layout": "rcr", "threads": 64}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupt")
    for name in ("plain_gemm.yaml", "plain_gemm.hpp.j2"):
        shutil.copy(ROOT / "examples/own_family" / name, folder)
    template = folder / "plain_gemm.hpp.j2"
    hang = "  for (volatile i64 k = args.k; k < 1000;) {}  // which only `check` comes to\n"
    template.write_text(template.read_text().replace("  float sum = 0;\n", f"{hang}float sum = 0;"))
    return build(folder, [SUM, GEMM], families=["plain_gemm.yaml"])


@pytest.fixture
def after_a_moment():
    """Runs a signal handler once this process has computed for 0.2 s."""

    def arm(handler):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)

    yield arm
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def ones(*shape):
    return numpy.broadcast_to(numpy.float32(1), shape)


LONG_CALLS = {
    "many blocks": lambda library: library.reduce(ones(1 << 20, 1 << 10), 1),
    "one block": lambda library: library.reduce(ones(1 << 31), splits=1),
    "no barrier": lambda library: library.gemm(ones(64, 1 << 25), ones(64, 1 << 25).T),
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_ends_a_call_and_the_library_goes_on_working(library, after_a_moment, call):
    after_a_moment(signal.default_int_handler)  # a background job ignores SIGINT itself
    started = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        LONG_CALLS[call](library)
    assert time.process_time() - started < 1
    assert library.reduce(numpy.float32([1, 2, 3])) == 6


def test_a_handler_that_returns_leaves_the_call_right(library, after_a_moment):
    x = numpy.random.default_rng(0).integers(-9, 9, (64, 1 << 17)).astype("f4")
    out, seen = numpy.full(64, numpy.nan, "f4"), []

    def run_another_kernel(*_):
        seen.extend([numpy.isnan(out).any(), library.reduce(numpy.float32([1, 2, 3]))])

    after_a_moment(run_another_kernel)
    while not seen:
        out.fill(numpy.nan)
        numpy.testing.assert_array_equal(library.reduce(x, 1, out=out), x.sum(1))
    assert seen[1] == 6


def cpu_seconds_of_group(group):
    ticks = 0
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{process}/stat") as file:
                fields = file.read().rpartition(")")[2].split()
        except OSError:
            continue
        ticks += int(fields[11]) if int(fields[2]) == group and fields[0] != "Z" else 0
    return ticks / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("command", ["check", "bench", "tune"])
def test_ctrl_c_ends_a_command_that_has_said_how_long_it_will_take(library, tmp_path, command):
    (tmp_path / "large.csv").write_text("name,m,n,k,layout\nlarge,4096,4096,1024,rcr\n")
    options = {"bench": ["--workload=large.csv"], "tune": ["--workload=large.csv", "-o=t.tsv"]}
    with subprocess.Popen(
        [sys.executable, "-m", "tilewright", command, library.directory, *options.get(command, [])],
        env=os.environ | {"PYTHONPATH": str(ROOT / "codegen")},
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as process:
        try:
            while cpu_seconds_of_group(process.pid) < 2 and process.poll() is None:
                time.sleep(0.1)
            os.killpg(process.pid, signal.SIGINT)
            words = process.communicate(timeout=4)[1]
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert "Aborted!" in words and "Traceback" not in words
    assert command == "check" or "minutes, 100% of it for large" in words


def test_a_short_emulation_is_not_announced(library, tmp_path):
    (tmp_path / "small.csv").write_text("name,m,n,k,layout\nsmall,8,8,1024,rcr\n")
    assert (
        "will take"
        not in cli("bench", library.directory, "--workload", tmp_path / "small.csv").stderr
    )
