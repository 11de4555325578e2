"""A client that is written for Composable Kernel, built unchanged against the adapter."""

import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from downstream_support import HERE, cmake, compile_client, run
from support import ROOT, cli, need, need_ck, write_spec
from tilewright.building.toolchain import find_program

CLIENT = HERE / "ck_client"
EXAMPLE = ROOT / "examples" / "miopen"
MODES = ["by_formula", "asked"]


def conv(op, dtype="f16", layout="nhwc", **axes):
    return {"op": op, "dtype": dtype, "layout": layout, "preset": "minimal", **axes}


GEMM = {"op": "gemm", "dtype": "f16", "layout": "rcr", "preset": "minimal"}
ENTRIES = [
    conv("conv_fwd", vec=[1, 8]),
    conv("conv_fwd", vec=8, filter="1x1"),
    conv("conv_bwd_data", vec=[1, 8]),
    conv("conv_bwd_weight", vec=[1, 8], write="atomic"),
    conv("conv_bwd_weight", vec=8),
    conv("conv_bwd_weight", "bf16", vec=8, write=["store", "atomic"]),
    conv("conv_fwd", "tf32"),
    conv("conv_fwd", "bf16", "nchw"),
    conv("conv_fwd", "f32", "ndhwc"),
    conv("conv_bwd_data", "f32", "ndhwc"),
    conv("conv_bwd_weight", "f32", "ndhwc", write="atomic"),
    GEMM | {"write": ["store", "atomic"]},
    GEMM | {"vec_a": 8, "vec_b": 8, "vec_c": 8},
]


def configure_kernels(build, spec, *options, project=EXAMPLE, **keywords):
    tilewright = [f"-DTilewright_DIR={ROOT / 'cmake'}", f"-DTilewright_PYTHON={sys.executable}"]
    return cmake("-S", project, "-B", build, f"-DSPEC={spec}", *tilewright, *options, **keywords)


def client_options():
    """CK's headers compile only as HIP. The client has no kernel, so the host's half will do."""
    headers = need_ck()
    flags = ["-xhip", "--cuda-host-only", "--offload-arch=gfx942", "-nogpulib"]
    flags += [f"--rocm-path={headers.hip.parent}", "--hip-version=5.7.1"]
    flags += [f"-D{definition}" for definition in headers.definitions]
    return [
        f"-DCMAKE_CXX_COMPILER={need(find_program('clang++-19'), 'clang 19')}",
        f"-DHIP_FLAGS={';'.join(flags)}",
        f"-DROCM_INCLUDES={';'.join(map(str, headers.folders))}",
    ]


class Kernels(NamedTuple):
    folder: Path
    rows: list


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Installed in each mode, and then moved."""
    need_ck()
    folder = tmp_path_factory.mktemp("adapter")
    spec, build = write_spec(folder, ENTRIES), folder / "build"
    for mode in MODES:
        configure_kernels(build, spec, f"-DASKS_WORKSPACE={mode == 'asked'}")
        cmake("--build", build)
        cmake("--install", build, "--prefix", folder / "first")
        (folder / "first").rename(folder / f"moved {mode}")
    rows = json.loads(cli("list", build / "miopen_kernels", "--format", "json").stdout)
    build.rename(folder / "no longer the build")
    return Kernels(folder, rows)


class Outcome(NamedTuple):
    mode: str
    listed: dict  # for each case, the type strings
    right: dict  # for each case, the workspace of each instance that accepted it


def run_client(kernels, mode):
    build, prefix = kernels.folder / f"client_{mode}", kernels.folder / f"moved {mode}"
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DASKS={mode == 'asked'}", *client_options()]
    cmake("-S", CLIENT, "-B", build, *options)
    cmake("--build", build)
    found = Outcome(mode, {}, {})
    for line in run(build / "client").splitlines():
        case, kind, *items = line.split()
        if kind == "listed":
            found.listed[case] = items
        else:
            found.right[case] = {i.split(":")[0]: int(i.split(":")[1]) for i in items}
    return found


@pytest.fixture(scope="module")
def by_formula(kernels):
    return run_client(kernels, "by_formula")


@pytest.fixture(scope="module")
def asked(kernels):
    return run_client(kernels, "asked")


@pytest.fixture(params=MODES)
def outcome(request):
    return request.getfixturevalue(request.param)


def kinds(ids):
    """What tells this library's instances of one op apart, such as `v8 atomic`."""
    marks = r"(?<=_)(?:1x1|v\d+|atomic)(?=[_x]|$)"
    return [" ".join(re.findall(marks, each)) for each in ids]


def test_the_client_knows_only_ck():
    for path in CLIENT.iterdir():
        assert not re.search(r"tilewright|\btw(::|_)|miopen_kernels", path.read_text(), re.I), path


def test_every_case_gets_the_right_numbers_from_some_instance(outcome):
    refused = {case for case, instances in outcome.right.items() if not instances}
    assert refused == {"ill_formed"}
    assert len(outcome.right) == {"by_formula": 68, "asked": 48}[outcome.mode]


def test_what_was_not_built_is_an_empty_list(by_formula):
    empty = [case for case, ids in by_formula.listed.items() if not ids]
    assert empty == [case for case in by_formula.listed if case.startswith("absent/")]
    assert len(empty) == 7


@pytest.mark.parametrize(
    ("case", "op", "dtype"),
    [
        ("even/fwd", "conv_fwd", "f16"),
        ("even/bwd_data", "conv_bwd_data", "f16"),
        ("even/bwd_weight1", "conv_bwd_weight", "f16"),
        ("ungrouped/fused", "conv_fwd", "f16"),
        ("tf32", "conv_fwd", "tf32"),
        ("3d/bwd_weight_scale", "conv_bwd_weight", "f32"),
    ],
)
def test_the_type_strings_are_the_ids_in_the_librarys_order(by_formula, kernels, case, op, dtype):
    ids = [row["id"] for row in kernels.rows if (row["op"], row["params"]["dtype"]) == (op, dtype)]
    assert by_formula.listed[case] == ids
    assert not re.search("[;:=+]", "".join(ids))


def test_the_first_that_accepts_is_the_fast_one(outcome):
    assert kinds(outcome.right["pointwise/fwd"]) == ["1x1 v8", "v8", "v1"]
    assert kinds(outcome.right["even/fwd"]) == ["v8", "v1"]
    assert kinds(outcome.listed["gemm/even"]) == ["v8", "v1"]  # and none that adds atomically
    assert kinds(outcome.right["gemm/odd"]) == ["v1"]


def test_an_instance_that_packs_more_than_the_formula_is_offered_only_to_those_who_ask(outcome):
    asked = outcome.mode == "asked"
    for case in ("odd/fwd", "odd/bwd_data"):
        assert kinds(outcome.right[case]) == ["v8"] * asked + ["v1"]


def test_every_instance_splits_with_or_without_the_callers_workspace(outcome):
    for case in ("long_sum", "gemm/even", "split_bwd_data", "even/bwd_weight4"):
        sizes = outcome.right[case]
        assert list(sizes) == [each for each in outcome.listed[case] if "_1x1_" not in each], case
        assert {size > 0 for size in sizes.values()} == {outcome.mode == "asked"}, case


@pytest.mark.parametrize("split_k", [1, 2, 32, 128])
def test_no_split_k_rounds_a_partial_sum_to_16_bits(by_formula, split_k):
    """The sum of 25088 ones. In bf16, 128 adds of 196 give 27392."""
    assert kinds(by_formula.right[f"ones/{split_k}"]) == ["v8", "v8 atomic"]


def test_the_device_is_filled_with_scratch_from_the_callers_stream(kernels, tmp_path):
    libraries = list((kernels.folder / "moved asked").glob("lib*/libmiopen_kernels.so"))
    assert run(compile_client("pooled_scratch", tmp_path, libraries=libraries)) == "3"


def test_odd_channels_keep_f32_sums_in_the_workspace_that_the_formula_gives(outcome):
    *_, fallback = outcome.right["odd/bwd_weight4"].values()
    assert fallback == 4 * 2 * 5 * 3 * 2 * 3


def test_buffers_that_the_probe_did_not_see_change_nothing(outcome):
    for case in ("fwd", "bwd_data", "bwd_weight1", "bwd_weight4"):
        assert outcome.right[f"misaligned/{case}"] == outcome.right[f"even/{case}"]


def test_a_component_that_is_not_there_is_named(kernels, tmp_path):
    prefix = f"-DCMAKE_PREFIX_PATH={kernels.folder}/moved asked"
    output = cmake("-S", CLIENT, "-B", tmp_path, prefix, "-DMORE_COMPONENTS=utility", ok=False)
    assert "has no component utility" in output
    output = cmake("-S", CLIENT, "-B", tmp_path, prefix, ok=False, env={"CK_ROOT": str(tmp_path)})
    assert "Set CK_ROOT" in " ".join(output.split())


def test_installing_leaves_the_paths_of_a_real_ck_alone(kernels):
    prefix = kernels.folder / "moved asked"
    assert list(prefix.glob("lib*/cmake/composable_kernel-*/composable_kernelConfig.cmake"))
    assert not [*prefix.glob("include/ck"), *prefix.glob("lib*/cmake/composable_kernel")]


def test_a_project_can_find_the_adapter_in_its_own_build(tmp_path):
    need_ck()
    lines = [
        "cmake_minimum_required(VERSION 3.21)",
        "project(both LANGUAGES CXX)",
        f'add_subdirectory("{EXAMPLE}" kernels)',
        f'add_subdirectory("{CLIENT}" client)',
    ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    spec, build = write_spec(tmp_path, [conv("conv_bwd_weight")]), tmp_path / "build"
    configure_kernels(build, spec, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", project=tmp_path)
    commands = json.loads((build / "compile_commands.json").read_text())
    command = next(each["command"] for each in commands if each["file"].endswith("fused.cpp"))
    (folder,) = re.findall(r"-I(\S+/composable_kernel/include)", command)
    assert Path(folder, "ck/library/tensor_operation_instance/gpu/gemm.hpp").is_file()


def test_without_ck_the_configure_says_where_it_looked(tmp_path):
    spec = write_spec(tmp_path, [GEMM])
    output = configure_kernels(tmp_path / "build", spec, ok=False, env={"CK_ROOT": str(tmp_path)})
    assert f"include/ck/ck.hpp is not in {tmp_path}" in output


def test_the_example_has_a_fallback_for_all_that_miopen_asks():
    rows = json.loads(cli("list", EXAMPLE / "miopen.yaml", "--format", "json").stdout)
    general = [row for row in rows if row["family"].endswith(("_mma", "_simt"))]
    fallbacks = {row["id"] for row in general if row["params"]["vec"] == 1}
    assert len(fallbacks) == 3 * 3 * 2
