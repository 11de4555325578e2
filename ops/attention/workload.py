"""The rows of attention's workloads. `head_dim` is an axis, so its size has another name."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.model.op_file import built_in_ops
from tilewright.workload.formats import RowFormat, declared_format
from tilewright.workload.record import Record
from tilewright.workload.rows import CommonFields, WorkloadRow


def _format_of(name: str) -> RowFormat:
    op = built_in_ops()[name].declared
    assert op
    plain = declared_format(op)

    def read(record: Record, common: CommonFields) -> Sequence[WorkloadRow]:
        head_dim = record.size("head_dim")
        sizes = {
            "batch": record.size("batch", 1),
            "kv_heads": record.size("kv_heads", record.size("heads")),
            "dim_qk": head_dim,
            "dim_v": record.size("head_dim_v", head_dim),
        }
        cells = record.cells | {size: str(value) for size, value in sizes.items()}
        return plain.read(Record(cells, record.place, record.defaults), common)

    needed = [c for c in plain.needed if c not in ("batch", "kv_heads", "dim_qk", "dim_v")]
    optional = ("batch", "kv_heads", "head_dim_v", *plain.optional)
    return plain._replace(needed=(*needed, "head_dim"), optional=optional, read=read)


FORMATS = [_format_of("attention"), _format_of("attention_bwd")]
