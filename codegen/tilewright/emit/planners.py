"""The hand-written planners of a library, and the structs that they share with its table."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from tilewright.emit.templates import render
from tilewright.model.op import Op
from tilewright.model.op_file import built_in_ops
from tilewright.text_file import read_text

SOURCE = "planners.cpp"
MAX_SOURCE_BYTES = 4 << 20


def planners_for(ops: Iterable[Op]) -> list[Op | None]:
    """The order of kPlanners, which starts as tw_op does. None is the generic planner.

    Every built-in planner is there, since `jit` may add an instance of any op.
    """
    planned = [op for op in built_in_ops().values() if not op.is_generic]
    custom = sorted({op for op in ops if not op.is_generic} - set(planned), key=lambda op: op.name)
    with_struct = [op for op in planned if not op.declared]
    return [*with_struct, None, *(op for op in planned if op.declared), *custom]


def host_sources(ops: Iterable[Op]) -> dict[str, Path]:
    """What the planners are made of, by the name that #include uses."""
    folders = dict.fromkeys(op.folder for op in planners_for(ops) if op and op.folder)
    return {name: path for folder in folders for name, path in folder.host_sources().items()}


def render_planners(ops: Iterable[Op]) -> dict[str, bytes]:
    """The same bytes for every library without a planner of its own."""
    planners = planners_for(ops)
    planned = [op for op in planners if op]
    folder_ops = {op.folder: op for op in planned}.values()
    sources = [name for name in host_sources(planned) if name.endswith(".cpp")]
    return {
        "ops.hpp": render("ops.hpp.j2", planners=planners, folder_ops=folder_ops),
        SOURCE: render("planners.cpp.j2", planners=planners, sources=sources),
    }


def custom_sources(ops: Iterable[Op]) -> dict[str, bytes]:
    """The C++ files of the spec's own op folders, which the generated folder has to carry."""
    folders = dict.fromkeys(op.folder for op in ops if op.folder and not op.folder.is_built_in)
    return {
        name: read_text(path, MAX_SOURCE_BYTES).encode()
        for folder in folders
        for name, path in (folder.device_headers() | folder.host_sources()).items()
    }
