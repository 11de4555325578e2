"""Long and odd paths, and text that must reach users as it was written."""

import json
import subprocess

import numpy
import pytest

import tilewright
from many_instances import command_lengths, configure_command
from scale_support import plain_spec
from support import cli, need
from tilewright.building.toolchain import find_program

REASON = "\"); */ \\n \\ %s%n ??/ ${X} $<Y> ]=] ;''' {{ 7 * 7 }} größe 库 \\"


def test_no_command_line_grows_with_the_library(tmp_path):
    need(find_program("ninja"), "ninja")
    lengths = {}
    for copies in (1, 5000):
        folder = tmp_path / f"{copies:4} {'a long name with größe ' * 8}" / "and more"
        spec = plain_spec(folder, copy={"min": 1, "max": copies})
        family = folder / "plain_gemm.yaml"
        axis = "axes:\n  copy: {values: {min: 1, max: 5000}, default: 1}"
        family.write_text(family.read_text().replace("axes:", axis))
        generated = cli("generate", spec, "-o", folder / "out", "--format", "json").stdout
        subprocess.run(configure_command(folder / "out"), check=True)
        lengths[json.loads(generated)["instances"]] = command_lengths(folder / "out")
    assert len(lengths[10_000]) > 1000
    assert max(lengths[10_000]) < max(lengths[2]) + 200  # a shard's name grows a little


def test_a_reason_stays_text_and_so_does_the_folders_name(tmp_path):
    spec = plain_spec(tmp_path)
    family = tmp_path / "plain_gemm.yaml"
    why = "this kernel has no alpha, beta, bias, scales or activation"
    family.write_text(family.read_text().replace(why, json.dumps(REASON)))
    folder = tmp_path / "(a) b=1, 100% [größe]"
    cli("build", spec, "-o", folder)
    assert "no work to do" in cli("build", spec, "-o", folder).stderr
    a = numpy.ones((2, 2), "f4")
    with pytest.raises(tilewright.Unsupported) as refusal:
        tilewright.load(folder).gemm(a, a.T, alpha=2.0)
    assert REASON in str(refusal.value)


@pytest.mark.parametrize("name", ["a;b", "c#", "a[b"])
def test_a_folder_that_cmake_cannot_take_is_refused_untouched(tmp_path, name):
    words = cli("build", plain_spec(tmp_path), "-o", tmp_path / name, ok=False).stderr
    assert f"holds {name[1]!r}" in words and not (tmp_path / name).exists()
