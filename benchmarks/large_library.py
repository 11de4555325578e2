"""How long a C program takes to open a library of over 5,000 instances and list them.

The table, the sources and the runtime are real. Listing never reads a pack, so the pack holds
stand-ins, which saves an hour of compiling.
"""

from __future__ import annotations

import os
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from process_cost import DATA, measure_or_exit, measure_tilewright
from tilewright import manifest, paths
from tilewright.building.embedded import embedded_sources
from tilewright.building.pack import encode_pack, render_identity
from tilewright.building.toolchain import require_program


def build_large_library(folder: Path, *flags: str, runtime_objects: Sequence[Path] = ()) -> Path:
    """The runtime is compiled too, unless its objects are given."""
    measure_tilewright("generate", DATA / "large.yaml", "-o", folder)
    library = manifest.read_manifest(folder / manifest.SOURCE_FILE)
    (target,) = library["targets"]
    pack_id, pack = encode_pack(library["source_id"], [b"stand-in"] * len(target["shards"]))
    (folder / target["pack"]).write_bytes(pack)
    identity = render_identity(pack_id, [pack_id], embedded_sources(library, folder))
    (folder / "identity.cpp").write_bytes(identity)

    runtime, output = paths.RUNTIME, folder / str(library["library"])
    compiler = [require_program("c++"), "-std=c++17", "-fPIC", "-fvisibility=hidden", *flags]
    launcher = os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").split()
    objects = list(runtime_objects)
    runtime_units = [runtime / f"units/{unit}.cpp" for unit in ("backends", "interface")]
    for source in [
        *(() if objects else (*runtime_units, folder / "src/planners.cpp")),
        folder / "src/table.cpp",
        folder / "identity.cpp",
    ]:
        objects.append(folder / f"{source.stem}.o")
        includes = (*paths.INCLUDE_OPTIONS, f"-I{runtime}", f"-I{folder}/src")
        measure_or_exit(*launcher, *compiler, *includes, "-c", source, "-o", objects[-1])
    measure_or_exit(*compiler, "-shared", *objects, "-ldl", "-pthread", "-o", output)
    return output


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        library, program = build_large_library(Path(scratch), "-O2"), Path(scratch, "list")
        source = Path(__file__).with_suffix(".c")
        measure_or_exit("cc", "-O2", f"-I{paths.INCLUDE}", source, "-ldl", "-o", program)
        runs = [measure_or_exit(program, library).output.split(maxsplit=1) for _ in range(21)]
    print(
        f"{statistics.median(float(time) for time, _ in runs):.2f} ms (median): {runs[0][1]}",
        end="",
    )


if __name__ == "__main__":
    main()
