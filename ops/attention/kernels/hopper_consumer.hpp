// A consumer warpgroup of the Hopper kernel, which takes 64 queries of each tile.
//
// In each step it starts q @ k.T for these keys together with weights @ v for the previous ones,
// and takes the softmax of the first product while the second runs. That goes on across tiles: the
// last values of one meet the first keys of the next. The warpgroups start their products in turn,
// so that the matrix units work for one while another is in its softmax.
#ifndef TILEWRIGHT_ATTENTION_HOPPER_CONSUMER_HPP
#define TILEWRIGHT_ATTENTION_HOPPER_CONSUMER_HPP

#include "attention/kernels/hopper_shared.hpp"
#include "attention/kernels/scores.hpp"
#include "attention/kernels/softmax.hpp"

#if defined(TW_NVIDIA)

namespace tw::attention {

template <class Config, class Args>
class HopperConsumer {
  using Shared = HopperShared<Config>;
  using T = typename Config::Element;
  using Atom = typename Shared::Atom;
  using Softmax = OnlineSoftmax<Atom, 16>;
  using PerRow = typename Softmax::PerRow;
  static constexpr int kKeys = Config::kKeys, kDimQk = Config::kDimQk, kDimV = Config::kDimV;

 public:
  TW_DEVICE HopperConsumer(const Args& args, Shared& shared, u32 wave)
      : args_(args),
        shared_(shared),
        wave_(wave),
        works_(shared.work_ring()),
        queries_(shared.query_ring()),
        keys_(shared.key_ring()),
        values_(shared.value_ring()),
        scale_(args.scale, args.softcap, args.dim_qk),
        softmax_(scale_.unit()) {}

  TW_DEVICE void run() {
    if (wave_ / 4 == Config::kConsumers - 1) pass_turn();
    if (!begin_tile()) return;
    await_keys_and_turn();
    start_scores();
    pass_turn();
    mma_wait<0>(scores_);

    TW_NO_UNROLL
    while (true) {
      weigh();
      weights_ = pinned(to_operand(scores_));
      bool adds = false;
      TW_NO_UNROLL
      for (; steps_left_ > 0; adds = true) step(adds);

      const auto finished = works_;
      const Softmax sums = softmax_;
      works_.advance();
      if (!begin_tile()) {
        start_output(adds);
        await_output<0>();
        return write(*finished, sums);
      }
      // Here the values go first, so that the output is written while the keys are multiplied.
      await_keys_and_turn();
      start_output(adds);
      start_scores();
      pass_turn();
      await_output<1>();
      write(*finished, sums);
      finished.release(finished.empty());
      mma_wait<0>(scores_);
    }
  }

 private:
  TW_DEVICE bool begin_tile() {
    works_.await_full();
    // Values that the compiler knows to be uniform keep the rings out of the lanes' registers.
    const auto uniform = [](int value) { return static_cast<int>(read_lane(value, 0)); };
    steps_left_ = uniform(works_->steps);
    if (steps_left_ == 0) return false;
    mask_ = map_words(works_->tile.mask, uniform);
    query_ = uniform(works_->tile.first) + 16 * wave_;
    key_ = uniform(works_->first_key);
    softmax_ = Softmax(scale_.unit());
    queries_.await_full();
    if constexpr (Config::kQueriesInRegisters) {
      load(q_, queries_->from(16 * wave_));
      wave_barrier();
      release(queries_);
    }
    return true;
  }

  TW_DEVICE void step(bool adds) {
    await_keys_and_turn();
    start_scores();
    start_output(adds);
    pass_turn();
    mma_wait<1>(scores_);
    const PerRow shrink = weigh();
    await_output<0>();
    weights_ = pinned(to_operand(scores_));
    Softmax::rescale(o_, shrink);
  }

  TW_DEVICE void start_scores() {
    if constexpr (Config::kQueriesInRegisters) {
      mma_async<kDimQk>(scores_, q_, *keys_, false);
    } else {
      mma_async<kDimQk>(scores_, queries_->from(16 * wave_), *keys_, false);
    }
  }

  TW_DEVICE PerRow weigh() {
    release(keys_);
    if (--steps_left_ == 0 && !Config::kQueriesInRegisters) release(queries_);
    scale_.apply(scores_);
    mask_.apply(scores_, query_, key_);
    key_ += kKeys;
    const PerRow shrink = softmax_.weigh(scores_);
    pin(scores_);
    return shrink;
  }

  TW_DEVICE void start_output(bool adds) {
    values_.await_full();
    mma_async(o_, weights_, *values_, adds);
  }

  template <int StillPending>
  TW_DEVICE void await_output() {
    mma_wait<StillPending>(o_);
    release(values_);
  }

  template <class Ring>
  static TW_DEVICE void release(Ring& ring) {
    Ring::release(ring.empty());
    ring.advance();
  }

  // Barrier 0 is the block's.
  TW_DEVICE void await_keys_and_turn() const {
    keys_.await_full();
    if constexpr (Config::kTakesTurns) await_named<256>(1 + wave_ / 4);
  }
  TW_DEVICE void pass_turn() const {
    if constexpr (Config::kTakesTurns)
      arrive_at_named<256>(1 + (wave_ / 4 + 1) % Config::kConsumers);
  }

  TW_DEVICE void write(const Work<T>& work, const Softmax& sums) const {
    const PerRow sinks = PerRow::filled(work.sink), normalizer = sums.normalizer(sinks);
    const auto o =
        GlobalMatrix(work.o, work.tile.rows, args_.dim_v, args_.o_strides[2]).from(16 * wave_);
    store_by_lines(o, to_operand(o_ * normalizer));
    if (args_.return_lse) store(GlobalMatrix(work.lse + 16 * wave_, o.rows, 1), sums.lse(sinks));
    wave_barrier();
  }

  // The output passes through the wave's patch, 64 columns at a time, to leave in whole lines.
  TW_DEVICE void store_by_lines(const GlobalMatrix<T>& o,
                                const OperandA<Atom, 16, kDimV>& rounded) const {
    const u32 lane = opaque(thread_index()) % kWaveSize;
    const int line = lane / 8, column = lane % 8 * 8, rows = o.rows, columns = o.columns;
    T* const out = o.data + line * o.row_stride + column;
    auto& patch = shared_.patches[wave_];
    for_each<ceil_div(kDimV, 64)>([&](int box) {
      for_each<4>([&](int i) {
        if (64 * box + 16 * i >= kDimV) return;
        const auto& squares = rounded.fragments[4 * box + i][0];
        store_squares(lds_address(patch.address(lane % 16, 16 * i + lane / 16 * 8)), squares[0],
                      squares[1], squares[2], squares[3]);
      });
      wave_barrier();
      Bits<16> vectors[4];
      for_each<4>(
          [&](int i) { vectors[i] = load_aligned<Bits<16>>(patch.address(4 * i + line, column)); });
      for_each<4>([&](int i) {
        const bool inside = (4 * i + line < rows) & (64 * box + column < columns);
        store_if(inside, out + 4 * i * o.row_stride + 64 * box, vectors[i]);
      });
      wave_barrier();
    });
  }

  const Args& args_;
  Shared& shared_;
  const int wave_;
  typename Shared::WorkRing works_;
  typename Shared::QueryRing queries_;
  typename Shared::KeyRing keys_;
  typename Shared::ValueRing values_;
  const ScoreScale scale_;

  Mask mask_;
  int query_, key_, steps_left_;
  Softmax softmax_;
  OperandA<Atom, 16, kDimQk> q_;
  RegisterTile<Atom, 16, kKeys> scores_;
  OperandA<Atom, 16, kKeys> weights_;
  RegisterTile<Atom, 16, kDimV> o_;
};

}  // namespace tw::attention

#endif
#endif
