"""Reads AMD code objects, and follows their control flow from each write to the next barrier."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from tilewright.building.toolchain import MissingTool

Code = dict[int, str]  # a kernel's instructions, by address


class Traffic(NamedTuple):
    """The instructions that start a kind of write, and those that wait for all of that kind."""

    starts: str
    ends: str


# A flat address may lie in LDS. Loads that go straight to LDS are left out: a pipeline keeps them
# in flight across barriers on purpose.
LDS_WRITES = Traffic(
    r"ds_(?!read|load|b?permute|swizzle|nop)|flat_(store|atomic)",
    r"s_waitcnt .*lgkmcnt\(0\)|s_wait_\w*dscnt 0x0$",
)
# CDNA counts stores along with loads, and RDNA apart from them.
_GLOBAL_STORES = r"(global|buffer|flat)_store"
CDNA_GLOBAL_WRITES = Traffic(_GLOBAL_STORES, r"s_waitcnt .*vmcnt\(0\)")
RDNA_GLOBAL_WRITES = Traffic(_GLOBAL_STORES, r"s_waitcnt_vscnt null, 0x0$|s_wait_storecnt\w* 0x0$")

# RDNA4 splits a barrier into a signal and a wait. Nobody knows where a computed jump leads.
_BARRIER_OR_JUMP = re.compile(r"s_barrier(?!_wait)|s_setpc|s_swappc|s_call")


def disassemble(code_object: Path, clang: str) -> dict[str, Code]:
    """Each kernel's code, by its name."""
    objdump = shutil.which("llvm-objdump", path=Path(clang).resolve().parent)
    if objdump is None:
        raise MissingTool(f"there is no llvm-objdump beside {clang} (Debian: apt install llvm-22)")
    text = subprocess.check_output([objdump, "-d", code_object], text=True)
    _, *parts = re.split(r"^[0-9a-f]+ <(\w+)>:$", text, flags=re.MULTILINE)
    line = re.compile(r"^\t(.*?)\s*// ([0-9A-F]+):", re.MULTILINE)
    return {
        name: {int(address, 16): instruction for instruction, address in line.findall(body)}
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


def branch_target(address: int, instruction: str) -> int | None:
    branch = re.fullmatch(r"s_c?branch\w* (\d+)", instruction)
    # The operand is a signed 16-bit count of words.
    return address + 4 + 4 * ((int(branch[1]) ^ 0x8000) - 0x8000) if branch else None


def unguarded_barriers(code: Code, traffic: Traffic = LDS_WRITES) -> list[int]:
    """The addresses of the barriers that some path reaches with a write in flight."""
    following = dict(zip(code, list(code)[1:], strict=False))
    starts, ends = map(re.compile, traffic)
    pending = [address for address, instruction in code.items() if starts.match(instruction)]
    reached = set()
    while pending:
        address = pending.pop()
        instruction = code[address]
        if address in reached or ends.match(instruction):
            continue
        reached.add(address)
        if (target := branch_target(address, instruction)) is not None:
            pending.append(target)
        if not instruction.startswith(("s_branch", "s_endpgm", "s_setpc")):
            pending.append(following[address])
    return sorted(address for address in reached if _BARRIER_OR_JUMP.match(code[address]))
