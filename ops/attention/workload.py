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


def _paged_format() -> RowFormat:
    """Every sequence has `seq_k` keys, in pages of its own."""
    inner, implied = _format_of("attention_paged"), ("pages", "most_pages", "max_k")

    def read(record: Record, common: CommonFields) -> Sequence[WorkloadRow]:
        keys = record.size("seq_k")
        most_pages = -(-keys // record.size("page_size"))
        sizes = (record.size("batch", 1) * most_pages, most_pages, keys)
        cells = record.cells | dict(zip(implied, map(str, sizes), strict=True))
        return inner.read(Record(cells, record.place, record.defaults), common)

    needed, optional = (
        tuple(column for column in columns if column not in implied)
        for columns in (inner.needed, inner.optional)
    )
    return inner._replace(needed=(*needed, "seq_k"), optional=optional, read=read)


FORMATS = [
    _format_of("attention"),
    _format_of("attention_bwd")._replace(is_secondary=True),
    _paged_format(),
]
