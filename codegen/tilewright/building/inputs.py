"""The files whose change can change what a spec generates."""

from __future__ import annotations

from pathlib import Path

from tilewright import paths
from tilewright.emit.templates import loaded_from
from tilewright.model import op_file
from tilewright.model.spec import Spec


def generator_inputs(spec: Spec) -> list[Path]:
    """Call it after rendering, which shows what the templates include."""
    custom = spec.catalog.custom()
    inputs = {
        spec.path,
        *spec.workload_files(),
        *spec.targets.files,
        *paths.FAMILIES.rglob("*.yaml"),
        *paths.PACKAGE.rglob("*.yaml"),
        *(path for kind in ("yaml", "j2", "py") for path in paths.OPS.rglob(f"*.{kind}")),
        *paths.INCLUDE.glob("tilewright/*.h"),
    }
    for folder in spec.catalog.custom_folders:
        inputs |= {folder.path / op_file.FILE, *folder.family_files()}
        inputs |= {*folder.device_headers().values(), *folder.host_sources().values()}
    inputs |= {path for op in spec.catalog.ops.values() for path in op.scripts}
    inputs |= {path for family in custom for path in family.files}
    for templates in {paths.TEMPLATES, *(f.template.parent for f in custom if f.template)}:
        inputs.update(loaded_from(templates))
    inputs.update(paths.PACKAGE.rglob("*.py"))
    return sorted(inputs)
