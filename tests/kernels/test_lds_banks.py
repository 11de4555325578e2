"""The main loops of the default presets read and write LDS without bank conflicts.

An instruction serves its lanes in groups. Two lanes of a group conflict when they want different
dwords of one bank. The banks and AMD's groups are from the AMDGPU kernel optimization guide and its
measurements (github.com/nod-ai/amd-shark-ai, docs/). They cover reads on gfx942, gfx950, gfx1100
and gfx1201, and writes on gfx942. Writes elsewhere are taken to behave as on gfx942.
"""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy
import pytest

from kernel_support import dtypes_on, emulator_command, has_matrix_unit, target_named
from support import cli, need, write_spec
from tilewright import paths
from tilewright.building.toolchain import find_nvcc

HERE = Path(__file__).parent
# The lanes that a 16-byte read serves along with lane 0. The other groups are its cosets under XOR.
SCATTERED = {
    "cdna3": [0, 1, 2, 3, 20, 21, 22, 23],
    "rdna3": [0, 1, 2, 3, 20, 21, 22, 23],
    "cdna4": [0, 1, 2, 3, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25, 26, 27],
}


def conflict_degrees(target, kind, size, offsets):
    """For each row of `offsets`, the most dwords that one group wants from one bank."""
    banks = 64 if (target.generation, kind) == ("cdna4", "read") else 32
    first = list(range(min(target.wave_size, banks * 4 // max(size, 4))))
    if (kind, size) == ("read", 16):
        first = SCATTERED.get(target.generation, first)
    groups = {tuple(sorted(lane ^ other for other in first)) for lane in range(target.wave_size)}
    # Accesses are aligned, so two of them meet in all their banks or in none.
    slot_bytes = max(size, 4)
    slots = offsets[:, numpy.array(list(groups))] // slot_bytes
    slots.sort(axis=-1)
    fresh = (numpy.diff(slots, axis=-1, prepend=-1) > 0)[..., None]
    count = banks * 4 // slot_bytes
    return (fresh & (slots[..., None] % count == numpy.arange(count))).sum(axis=-2).max(axis=(1, 2))


def lds_accesses(target, folder):
    # Between them these have each operand along K and across it, on the left and the right.
    entries = [
        {"family": "gemm_mma" if has_matrix_unit(target, dtype) else "gemm_simt", "dtype": dtype}
        | {"layout": ["rcr", "crr", "rcc", "crc"], "preset": "default"}
        for dtype in dtypes_on(target)
        if dtype not in ("bf16", "bf8")  # they lie as f16 and f8 do
    ]
    cli("generate", write_spec(folder, entries, [target.name]), "-o", folder / "out")
    instances = json.loads((folder / "out/manifest.json").read_text())["instances"]
    probes = [f"TW_PROBE({row['id']})" for row in instances] + [
        f"TW_PROBE_ATTENTION({instruction.replace('x', ', ')}, {head})"
        for instruction in target.instructions["f16"]
        for head in (64, 128)
    ]
    (folder / "instances.inc").write_text("\n".join(probes))
    if target.emulated:
        command = [word for word in emulator_command(target) if word != "-shared"]
    else:
        nvcc = need(find_nvcc(target.architecture), "nvcc")
        command = [nvcc, "-x", "cu", "-std=c++17", f"-arch={target.name}", *paths.INCLUDE_OPTIONS]
    shards = sorted((folder / "out/src/kernels").glob("*/gemm_[ms]*.hpp"))
    for header in [HERE / "lds_probe_prelude.hpp", *shards]:
        command += ["-include", header]
    probe = folder / "probe"
    subprocess.run(
        [*command, "-O0", f"-I{folder}", HERE / "lds_probe.cpp", "-o", probe], check=True
    )

    accesses = defaultdict(list)
    for line in subprocess.check_output([probe], text=True).splitlines():
        instance, kind, size, offsets = line.split(maxsplit=3)
        accesses[instance, kind, int(size)].append(offsets)
    assert len({key[:2] for key in accesses}) == 2 * len(probes) > 0
    return {key: numpy.loadtxt(set(rows), int, ndmin=2) for key, rows in accesses.items()}


@pytest.mark.parametrize(
    "name", ["emu-gfx942", "emu-gfx950", "emu-gfx1100", "emu-gfx1201", "sm_89"]
)
def test_the_default_presets_have_no_bank_conflicts(name, tmp_path):
    target = target_named(name)
    worst = {
        key: conflict_degrees(target, *key[1:], offsets).max()
        for key, offsets in lds_accesses(target, tmp_path).items()
    }
    assert {key: degree for key, degree in worst.items() if degree != 1} == {}


def test_the_count_sees_the_conflicts_of_plain_layouts():
    lanes = numpy.arange(64)
    contiguous, broadcast, unswizzled = lanes * 16, lanes * 0, lanes % 32 * 128 + lanes // 32 * 16
    padded = lanes % 16 * 144 + lanes // 16 * 16  # free of conflicts only for adjacent lanes
    offsets = numpy.array([contiguous, broadcast, unswizzled, padded])
    target = target_named("gfx942")
    assert conflict_degrees(target, "read", 16, offsets).tolist() == [1, 1, 8, 2]
    assert conflict_degrees(target, "write", 16, offsets).tolist() == [1, 1, 8, 1]
