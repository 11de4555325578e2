"""What record.py asks of the release, and the tests ask of today's code."""

import csv
import hashlib
import io
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = HERE / "data"
# The specs whose ids are pinned, with the targets for those that say `native`.
SPECS = {
    "defaults.yaml": "",
    "ck_defaults.yaml": "",
    "uses/spec.yaml": "",
    "uses/ck_spec.yaml": "",
    "own_target/spec.yaml": "",
    "softmax/spec.yaml": "gfx942,sm_90a",
    "own_family/spec.yaml": "gfx942,sm_90a",
    "new/spec.yaml": "gfx942,sm_90a",
}


def id_digests(run, spec, only=None):
    """For each target and family, the number of ids and a hash of them in their listed order.

    `only` names the groups to keep, so that a new family does not count against the old ones.
    """
    targets = ["--target", SPECS[spec]] if SPECS[spec] else []
    listed = run("list", DATA / spec, *targets, "--columns", "target,family,id", "--format", "csv")
    groups = {}
    for row in csv.DictReader(io.StringIO(listed)):
        group = f"{row['target']} {row['family']}"
        if only is None or group in only:
            for name in (f"{row['target']} together", group):
                groups.setdefault(name, []).append(row["id"])
    return {
        name: f"{len(ids)} {hashlib.sha256(' '.join(ids).encode()).hexdigest()[:12]}"
        for name, ids in groups.items()
    }
