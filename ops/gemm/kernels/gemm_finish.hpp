// The second pass of split-K. Partials are added in a fixed order, so results repeat bit for bit.
#ifndef TILEWRIGHT_OPS_GEMM_FINISH_HPP
#define TILEWRIGHT_OPS_GEMM_FINISH_HPP

#include "tilewright/device/tile/epilogue.hpp"

namespace tw {

// One thread finishes Vector columns.
template <class Acc, class Out, int Vector, int Threads, class Args>
TW_DEVICE void gemm_finish(const Args& args) {
  using Destination = Output<SplitTotal<Acc>, Out, Vector, Epilogue::any, Write::store, Unchanged,
                             decltype(epilogue_of(args))>;
  using Accumulators = Array<Acc, Vector>;
  const OutputArgs& out = args.output;
  const u64 total = out.batch * out.m * out.n;
  const u64 index = ((args.first_block + block_index()) * Threads + thread_index()) * Vector;
  const u64 line = index / out.n;
  const u32 batch = line / out.m;

  release_next_kernel();
  await_previous_kernel();
  if (index >= total) return;

  constexpr int kInFlight = 8;
  const Acc* partial = static_cast<const Acc*>(out.partials) + index;
  typename Destination::Accumulators acc{};
  TW_NO_UNROLL
  for (u32 split = 0; split < out.splits; split += kInFlight) {
    constexpr int kPieceBytes = smaller<int>(sizeof(Accumulators), 16);
    static_assert(kPieceBytes == sizeof(Accumulators));
    Bits<kPieceBytes> loaded[kInFlight];
    TW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i) {
      loaded[i] = load_or_zero<kPieceBytes>(partial + (split + i) * total, split + i < out.splits);
    }
    TW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i) {
      TW_UNROLL
      for (int j = 0; j < Vector; ++j) acc[j] += bit_cast<Accumulators>(loaded[i])[j];
    }
  }
  Destination(out, batch, 0, {}, epilogue_of(args))
      .finish(line - batch * out.m, index - line * out.n, acc);
}

}  // namespace tw

#endif
