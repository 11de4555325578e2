"""The behaviour behind hip_stand_in.cpp: devices that run nothing and remember everything."""

import ctypes
import mmap
import struct
from typing import NamedTuple

import msgpack

from tilewright.building.resources import elf_sections

# From HIP's hip_runtime_api.h: hipDeviceProp_tR0600, and some values of hipError_t.
PROPERTIES_BYTES, ARCHITECTURE_OFFSET = 1472, 1160
OUT_OF_MEMORY, INVALID_IMAGE, NOT_FOUND = 2, 200, 500
# hipPointerAttribute_t's type, isManaged and allocationFlags, by where the memory came from.
MEMORY = {
    "hipMalloc": (2, 0, 0),
    "hipDeviceMallocFinegrained": (2, 0, 1),
    "hipHostMalloc": (1, 0, 0),
    "hipMallocManaged": (3, 1, 0),
    "malloc": (0, 0, 0),
}
_HOOK = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64), ctypes.c_int
)


class Module(NamedTuple):
    device: int
    image: bytes
    metadata: dict


class Launch(NamedTuple):
    module: Module
    kernel: dict
    grid: tuple
    block: tuple
    lds_bytes: int
    stream: int
    arguments: bytes


def _store(address, value, kind=ctypes.c_uint64):
    kind.from_address(address).value = value


def _metadata(image):
    note = elf_sections(image)[".note"]
    name_size, size = struct.unpack_from("<II", note)
    start = 12 + (name_size + 3) // 4 * 4
    return msgpack.unpackb(note[start : start + size])


class RecordingHip:
    def __init__(self, path):
        self.devices = ["gfx942:sramecc+:xnack-"]
        self.current = 0
        self.version = 60140091  # 6.1
        self.origins = {}  # of the addresses that are not from hipMalloc
        self.failing = {}  # a call's name, and the error that it returns
        self.calls, self.modules, self.launches = [], [], []
        self._functions, self._memory = [], {}
        self._library, self._hook = ctypes.CDLL(str(path)), _HOOK(self._dispatch)
        hook = ctypes.c_void_p.in_dll(self._library, "stand_in_hook")
        hook.value = ctypes.cast(self._hook, ctypes.c_void_p).value

    def _dispatch(self, name, words, count):
        name, arguments = name.decode(), words[:count]
        self.calls.append((name, *arguments))
        if name in self.failing:
            return self.failing[name]
        return (getattr(self, name)(*arguments) or 0) if hasattr(self, name) else 0

    def hipGetDevice(self, device):
        _store(device, self.current, ctypes.c_int)

    def hipRuntimeGetVersion(self, version):
        _store(version, self.version, ctypes.c_int)

    def hipPointerGetAttributes(self, attributes, memory):
        fields = struct.pack("<i20xiI", *MEMORY[self.origins.get(memory, "hipMalloc")])
        ctypes.memmove(attributes, fields, len(fields))

    def hipGetDevicePropertiesR0600(self, properties, device):
        ctypes.memset(properties, ord("?"), PROPERTIES_BYTES)
        name = self.devices[device].encode() + b"\0"
        ctypes.memmove(properties + ARCHITECTURE_OFFSET, name, len(name))

    def hipDeviceGetAttribute(self, value, attribute, device):
        _store(value, 304, ctypes.c_int)

    def hipModuleLoadData(self, module, image):
        # The table of sections ends an ELF file.
        table, entry_size, count = struct.unpack("<40xQ10xHH", ctypes.string_at(image, 62))
        contents = ctypes.string_at(image, table + entry_size * count)
        self.modules.append(Module(self.current, contents, _metadata(contents)))
        _store(module, len(self.modules))

    def hipModuleGetFunction(self, function, handle, name):
        module = self.modules[handle - 1]
        for kernel in module.metadata["amdhsa.kernels"]:
            if kernel[".name"] == ctypes.string_at(name).decode():
                self._functions.append((module, kernel))
                return _store(function, len(self._functions))
        return NOT_FOUND

    def hipModuleLaunchKernel(self, function, *rest):
        *sizes, lds_bytes, stream, arguments, _ = rest
        module, kernel = self._functions[function - 1]
        first = ctypes.c_uint64.from_address(arguments).value
        copied = ctypes.string_at(first, kernel[".args"][0][".size"])
        grid, block = tuple(sizes[:3]), tuple(sizes[3:])
        self.launches.append(Launch(module, kernel, grid, block, lds_bytes, stream, copied))

    def hipMalloc(self, memory, size, *_):
        buffer = ctypes.c_char.from_buffer(
            mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        )  # costs only when used
        self._memory[ctypes.addressof(buffer)] = buffer
        _store(memory, ctypes.addressof(buffer))

    def hipFree(self, memory, *_):
        self._memory.pop(memory, None)

    hipMallocAsync, hipFreeAsync = hipMalloc, hipFree

    def hipMemcpy(self, to, source, size, *_):
        ctypes.memmove(to, source, size)

    hipMemcpyAsync = hipMemcpy

    def hipEventCreate(self, event):
        _store(event, len(self.calls))

    def hipEventElapsedTime(self, milliseconds, start, stop):
        _store(milliseconds, 1.0, ctypes.c_float)
