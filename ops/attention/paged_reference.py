"""Paged attention in float64: each sequence's pages are put in order for `attention`."""

from __future__ import annotations

from typing import Any

import numpy
from tilewright.ops.attention.reference import Reals, attention


def page_tables(
    random: numpy.random.Generator,
    batch: int,
    pages: int,
    page_size: int,
    most_pages: int,
    max_k: int,
    **_: Any,
) -> dict[str, Any]:
    """With `max_k` all sequences have that length. Otherwise one fills its row of the table."""
    room = most_pages * page_size
    lengths = random.permutation([room, *(room * random.random(batch) ** 2).astype(int)][:batch])
    return {
        "page_table": numpy.resize(random.permutation(pages), (batch, most_pages)),
        "lengths": numpy.full(batch, max_k) if max_k else lengths,
    }


def attention_paged(
    q: Reals,
    k_pages: Reals,
    v_pages: Reals,
    page_table: Any,
    lengths: Any,
    dtype: Any,
    k_scale: float = 1,
    v_scale: float = 1,
    **options: Any,
) -> tuple[dict[str, Reals] | None, ...]:
    def in_order(cache: Reals, sequence: int) -> Reals:
        (pages, kv_heads, page_size, width), table = cache.shape, page_table[sequence]
        keys = numpy.arange(min(lengths[sequence], len(table) * page_size))
        page = table[keys // page_size]
        exists = (page >= 0) & (page < pages)
        lines = numpy.zeros((len(keys), kv_heads, width))
        lines[exists] = cache[page[exists], :, keys[exists] % page_size]
        return lines.swapaxes(0, 1)[None]

    results = [
        attention(
            q[None, b],
            k_scale * in_order(k_pages, b),
            v_scale * in_order(v_pages, b),
            dtype,
            **options,
        )
        for b in range(len(q))
    ]
    return tuple(
        parts[0] and {key: numpy.concatenate([part[key] for part in parts]) for key in parts[0]}
        for parts in zip(*results, strict=True)
    )
