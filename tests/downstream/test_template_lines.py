"""Every compiler's message about a user's template names the template's own line."""

import re
import shutil

import pytest

from downstream_support import need_run_time_compiler, run
from support import ROOT, cli, need_compiler
from tilewright import TilewrightError, rtc
from tilewright.building.toolchain import compile_command
from tilewright.rtc.program import program_of

ID = "softmax_f32_t64_v1"
# Each error names the line that it stands on. Between them lies what could shift the count.
TEMPLATE = r"""{# a comment
   of two lines #}
{% macro twice(text) %}
{{ text }} {{ text }}
static_assert(absent_5);
{% endmacro %}
{% set number %}
  41
{% endset %}
static_assert({{ number | int + 1 }} == 42 && {{ (number | trim == "41") | c_bool }});
{% for n in range(3) %}
constexpr int value{{ n }} = 1;
{% endfor %}
static_assert(absent_14);
#define SUM (0 \
{% for n in range(3) %}
  + value{{ n }} \
{% endfor %}
  )
static_assert(SUM == 3); static_assert(absent_20);
/* {% for n in range(3) %}
   {{ n }}
{% endfor %} */
static_assert(absent_24);
#if 0
{% for n in range(3) %}
skipped
{% endfor %}
#endif
static_assert(absent_30);
static_assert(sizeof(R"({% for n in range(2) %}
x
{% endfor %})") == 5);
{{ twice(";") -}}
{% include "part.j2" %}
static_assert(absent_36);
"""
PLACES = {("softmax.hpp.j2", n, n) for n in (5, 14, 20, 24, 30, 36)} | {("part.j2", 2, 2)}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    shutil.copytree(ROOT / "tests/released/data/softmax", folder, dirs_exist_ok=True)
    (folder / "softmax.hpp.j2").write_bytes(TEMPLATE.replace("\n", "\r\n").encode())
    (folder / "part.j2").write_text("\nstatic_assert(absent_2);\n")
    text = (folder / "spec.yaml").read_text()
    (folder / "spec.yaml").write_text(
        text.replace("[f16, f32]", "f32\n    threads: 64\n    vec: 1")
    )
    return folder / "spec.yaml"


def assert_places(words):
    errors = [line for line in words.splitlines() if re.search(r"[:)] error", line)]
    found = [re.match(rf"{ID}: (\S+?)[:(](\d+).*absent_(\d+)", line) for line in errors]
    assert all(found), words
    assert {(each[1], int(each[2]), int(each[3])) for each in found} == PLACES


@pytest.mark.parametrize(
    ("target", "backend"), [("emu-gfx942", "emulator"), ("gfx942", "hip"), ("sm_80", "cuda")]
)
def test_ahead_of_time(spec, tmp_path, target, backend):
    need_compiler(target)
    cli("generate", spec, "--target", target, "-o", tmp_path)
    (shard,) = tmp_path.glob("src/kernels/*/*")
    assert str(spec.parent) not in shard.read_text() and shard.read_text().isascii()
    command = compile_command(backend, target.removeprefix("emu-"), "cdna3", "c++")
    assert_places(run(*command, f"-I{ROOT}/include", shard, "-o", tmp_path / "code", ok=False))


@pytest.mark.parametrize("target", ["gfx942", "sm_80"])
def test_at_run_time(spec, target):
    need_run_time_compiler(target)
    with pytest.raises(TilewrightError) as caught:
        rtc.compile_program(program_of(ID, target, spec))
    assert_places(str(caught.value))
