"""Compiles an instance that a library was built without, and adds it to the loaded library."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

from tilewright import paths
from tilewright.building.embedded import release_id
from tilewright.declaration import declarations_of
from tilewright.emit.kernels import Kernel, TargetKernels
from tilewright.emit.planners import render_planners
from tilewright.emit.table import render_table, signature_of
from tilewright.emit.templates import render
from tilewright.errors import TilewrightError, Unsupported
from tilewright.manifest import Manifest
from tilewright.model.epilogue import AXIS, Epilogue, epilogues_of
from tilewright.rtc import Program, compile_program
from tilewright.rtc.bridge import load_shared_object
from tilewright.rtc.program import SpecPath, kernels_of, program_of_kernel
from tilewright.run.abi import Code, Row, Runtime

_HOST_OPTIONS = ("-std=c++17", "-O2", "-fPIC", "-shared", "-fvisibility=hidden")


class Jit:
    def __init__(self, runtime: Runtime, manifest: Manifest, spec: SpecPath) -> None:
        if manifest.get("release_id") != release_id():
            raise TilewrightError(
                f"jit needs the release of Tilewright that built {manifest['name']}; build it again"
            )
        self._runtime, self._spec = runtime, spec
        self._targets = [target["name"] for target in manifest["targets"]]
        self._declared = declarations_of(manifest)
        self._keys = [op.key for op in self._declared.values()]
        self._epilogues = epilogues_of(manifest)
        rows = [r for r in manifest["instances"] if r["params"].get(AXIS) not in self._epilogues]
        rows += manifest["helpers"]
        self._built_families = {row["family"] for row in rows}

    def add(self, instance_id: str, target: str) -> tuple[int, Epilogue | None]:
        """What the C interface calls the instance from now on, and the epilogue that it applies."""
        kernels = kernels_of(instance_id, target, self._spec, self._epilogues.values())
        (kernel,) = kernels.instances
        if kernel.instance.family.is_helper:
            raise Unsupported(f"{instance_id} is a helper; it comes with its instances")
        op = kernel.instance.family.op
        # A built-in op can be added too, unless the library has another of its name.
        can_add = op and op.folder and op.folder.is_built_in and op.name not in self._declared
        if op and op.declared and op.declared.key not in self._keys and not can_add:
            raise Unsupported(
                f"the library was not built with {op.name} and these `arguments`; build it again"
            )
        return self._add(kernel, kernels), kernel.epilogue

    def _add(self, kernel: Kernel, kernels: TargetKernels) -> int:
        kernel_id, family, target, _ = kernel.instance
        image = compile_program(program_of_kernel(kernel))
        helpers = [self._add(each, kernels) if each else -1 for each in kernel.helper_slots]
        host_code = 0
        # A user's family may have changed since the build, so its host code is compiled anew.
        # It also brings an epilogue's declaration.
        is_built = family.name in self._built_families and paths.is_built_in(family.files[0])
        if not is_built or (kernel.epilogue and not family.is_helper):
            structs = render_planners(kernels.ops)["ops.hpp"]
            host_code = _host_code(render_table("jit", [kernels]), structs)(family.name.encode())
        return self._runtime.add_kernel(
            self._targets.index(target.name),
            Code(kernel_id, image, kernel.threads, kernel.dynamic_lds_bytes),
            Row(
                family.name,
                host_code,
                kernel.constants,
                helpers,
                signature_of(kernel, self._keys),
            ),
        )


@cache
def _host_code(table: bytes, structs: bytes) -> Callable[[bytes], int]:
    """From a family's name to its checks and schedule, as built by the host's compiler."""
    headers = {path.name: path.read_text("utf-8") for path in paths.RUNTIME.glob("*.hpp")}
    for path in paths.INCLUDE.glob("tilewright/*.h"):
        headers[f"tilewright/{path.name}"] = path.read_text("utf-8")
    headers["ops.hpp"] = structs.decode()
    source = (table + render("family.cpp.j2")).decode()
    image = compile_program(Program(source, headers, _HOST_OPTIONS, "host", "emulator"))
    find = load_shared_object(image).tw_host_code
    find.restype = ctypes.c_void_p
    return find
