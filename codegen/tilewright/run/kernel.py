"""Launches a kernel that was compiled at run time."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from tilewright.errors import InvalidProblem
from tilewright.run.abi import Runtime
from tilewright.run.arrays import Array, framework_of

_CTYPES = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union, ctypes.Array)
_STRUCT_ALIGNMENT = 128  # suits any struct


class StepArgument(bytes):
    """The argument of a call's step, which remembers the arrays that it points to."""

    read: Sequence[Any]
    written: Sequence[Array]

    @staticmethod
    def of(packed: bytes, read: Sequence[Any], written: Sequence[Array]) -> StepArgument:
        argument = StepArgument(packed)
        argument.read, argument.written = read, written
        return argument


class Kernel:
    def __init__(self, runtime: Runtime, number: int, backend: str) -> None:
        self._runtime, self._number, self._backend = runtime, number, backend

    def prepare(self) -> None:
        """Load the code on the current device, as graph capture needs."""
        self._runtime.prepare(self._number)

    def launch(
        self,
        blocks: int,
        *arguments: Any,
        stream: int | None = None,
        writes: Array | Sequence[Array] | None = None,
    ) -> None:
        """An argument is a ctypes value, the bytes of a struct, or an array, for its address.

        Without `stream`, the kernel goes on the current stream of the first array's device.
        Without `writes`, autograd takes it that the kernel writes every array.
        """
        if not 0 <= blocks < 2**31:
            raise InvalidProblem(f"a grid has under 2^31 blocks, not {blocks}")
        packed, offsets, arrays = bytearray(), [], []
        for argument in arguments:
            if not isinstance(argument, (bytes, *_CTYPES)):
                arrays.append(argument)
                argument = ctypes.c_void_p(self._address_of(argument))
            is_bytes = isinstance(argument, bytes)
            packed += bytes(
                -len(packed) % (_STRUCT_ALIGNMENT if is_bytes else ctypes.alignment(argument))
            )
            offsets.append(len(packed))
            packed += bytes(argument)
        buffer = ctypes.create_string_buffer(len(packed) + _STRUCT_ALIGNMENT)
        start = ctypes.addressof(buffer) + -ctypes.addressof(buffer) % _STRUCT_ALIGNMENT
        ctypes.memmove(start, bytes(packed), len(packed))

        framework = framework_of(arrays[0].__class__) if arrays else None
        device = framework.device(arrays[0]) if framework else 0
        with framework.current(device) if framework else nullcontext():
            if stream is None:
                stream = framework.stream(device) if framework else 0
            self._runtime.launch_kernel(self._number, blocks, [start + o for o in offsets], stream)
        _note_launch(arguments, arrays, writes)

    def _address_of(self, array: Array) -> int:
        if isinstance(array, int | float):
            raise InvalidProblem(f"{array!r} has no size; wrap it, as in ctypes.c_int64({array!r})")
        framework = framework_of(array.__class__)
        if framework.backend(framework.device(array)) != self._backend:
            raise InvalidProblem("an array is not on the kind of device that this kernel runs on")
        framework.check_plain(array)
        return framework.pointer(array)


def _note_launch(arguments: Sequence[Any], arrays: Sequence[Array], writes: Any) -> None:
    written = [] if writes is None else [*writes] if isinstance(writes, list | tuple) else [writes]
    read = [*arrays, *written]
    for argument in arguments:
        if isinstance(argument, StepArgument):
            read += argument.read
            written += argument.written
    perhaps = arrays if writes is None else ()
    for framework in {framework_of(array.__class__) for array in (*written, *perhaps)}:
        own = (
            [array for array in group if framework_of(array.__class__) is framework]
            for group in (written, perhaps)
        )
        framework.note_launch(read, *own)
