"""Builds paged caches with NaN wherever no key lies, and compares results with float64."""

import ml_dtypes
import numpy
from tilewright.ops.attention.reference import attention

from tilewright.dtypes import stored_as
from tilewright.run.arrays import dtype_named, numpy_dtype
from tilewright.verify.guarded import Arena
from tilewright.verify.numerics import compare

TYPES = {"f16": numpy.dtype("f2"), "bf16": numpy.dtype(ml_dtypes.bfloat16)}


class Batch:
    """Sequences in order, and the same in shuffled pages. Unused table entries are nonsense."""

    def __init__(
        self, library, instance, lengths, page_size=16, heads=2, kv_heads=1, seq_q=1, dims=(16, 16)
    ):
        self.library, self.instance = library, instance
        random = numpy.random.default_rng(len(lengths) + page_size)
        stored = dtype = TYPES[instance.params["dtype"]]
        if instance.params.get("cache") == "f8":
            fp8 = library.fp8_of(instance.target)
            stored = numpy_dtype(stored_as("f8", "ocp" if fp8 == "none" else fp8))
        self.q = random.normal(size=(len(lengths), heads, seq_q, dims[0])).astype(dtype)
        self.k, self.v = (
            [random.normal(size=(kv_heads, n, dim)).astype(stored) for n in lengths] for dim in dims
        )
        self.lengths, self.page_size = numpy.array(lengths, "i4"), page_size
        counts = -(-self.lengths // page_size)
        self.table = random.integers(-9, 2**31, (len(lengths), counts.max() + 1), "i4")
        order = random.permutation(counts.sum() + 1)
        self.table[numpy.arange(self.table.shape[1]) < counts[:, None]] = order[1:]
        self.pages = len(order)

    def paged(self, sequences, window=None):
        kv_heads, _, dim = sequences[0].shape
        pages = numpy.full((self.pages, kv_heads, self.page_size, dim), numpy.nan, "f4")
        for table, lines in zip(self.table, sequences, strict=True):
            length = lines.shape[1]
            first = max(length - self.q.shape[2] - window + 1, 0) if window else 0
            page, line = numpy.divmod(numpy.arange(first, length), self.page_size)
            pages[table[page], :, line] = lines[:, first:].swapaxes(0, 1)
        return pages.astype(sequences[0].dtype)

    def arguments(self, window=None):
        k_pages, v_pages = self.paged(self.k, window), self.paged(self.v, window)
        pages = {"k_pages": k_pages, "v_pages": v_pages, "page_table": self.table.copy()}
        return {"q": self.q, **pages, "lengths": self.lengths.copy()}

    def run(self, place=lambda arena, name, values: arena.put(values), **given):
        """Gives o and lse. `given` has options, and any arguments that replace the batch's own."""
        with Arena(self.library, self.instance.target) as arena:
            placed = {
                name: place(arena, name, value) if isinstance(value, numpy.ndarray) else value
                for name, value in (self.arguments(given.get("window")) | given).items()
            }
            results = self.library.attention_paged(
                **placed, return_lse=True, instance=self.instance
            )
            arena.check_guards()
            return [each.get() for each in results]

    def assert_right(self, results, k_scale=1, v_scale=1, **options):
        options = {"causal": True} | {name: x for name, x in options.items() if x is not None}
        for b, (q, k, v) in enumerate(zip(self.q, self.k, self.v, strict=True)):
            q, k, v = (each[None].astype(float) for each in (q, k, v))
            expected = attention(q, k_scale * k, v_scale * v, self.q.dtype, return_lse=1, **options)
            for got, wanted in zip(results, expected, strict=True):
                assert not numpy.isnan(wanted["value"]).any()
                compare(got[None, b], wanted["value"], wanted["error"], dtype_named(got.dtype.name))
