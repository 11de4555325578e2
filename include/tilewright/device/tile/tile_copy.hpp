// Moves one operand's tiles from a source to LDS, with all the threads of a block.
#ifndef TILEWRIGHT_DEVICE_TILE_COPY_HPP
#define TILEWRIGHT_DEVICE_TILE_COPY_HPP

#include "tilewright/device/convert.hpp"
#include "tilewright/device/tile/lds_tile.hpp"

namespace tw {

// Which vectors of an LdsTile each thread moves. Up to MostAcross threads share a line.
template <class Destination, int Threads, u32 MostAcross = Threads>
struct CopyShape {
  using Tile = Destination;
  using T = typename Tile::Element;
  using Layout = typename Tile::Layout;
  static constexpr bool kKMajor = Tile::kKMajor, kTransposes = Tile::kTransposes;
  static constexpr int kDepth = Tile::kDepth, kVector = Tile::kVector;
  static constexpr int kVectorBytes = kVector * sizeof(T);

  static constexpr u32 kLines = Tile::kLines;
  static constexpr u32 kVectorsPerLine = Tile::kLineLength / kVector;
  // The largest power of two that divides a line, so that 48, 96 and 192 split evenly too.
  static constexpr u32 kThreadsAcross =
      smaller(smaller(lowest_bit(kVectorsPerLine), MostAcross),
              Tile::kForWarpgroup ? 128u / kVectorBytes : lowest_bit(Threads));
  static_assert(Threads % kThreadsAcross == 0 && (!kTransposes || lowest_bit(Threads) == Threads));
  static constexpr u32 kThreadsDown = Threads / kThreadsAcross;
  // A transposing thread takes adjacent lines, which become one wide write to LDS.
  static constexpr u32 kRun =
      kTransposes ? smaller<u32>(larger(kLines / kThreadsDown, 1u), 16 / sizeof(T)) : 1;
  static constexpr u32 kLineStep = kThreadsDown * kRun;
  static constexpr u32 kColumnStep = kThreadsAcross * kVector;
  static constexpr u32 kPassesDown = ceil_div(kLines, kLineStep);
  static constexpr u32 kPassesAcross = kVectorsPerLine / kThreadsAcross;
  static constexpr u32 kWritesPerPass = kTransposes ? kVector : 1;
  static constexpr int kWriteBytes = kTransposes ? kRun * sizeof(T) : kVectorBytes;
  // Neighbouring threads form a patch, eight across and this many down. Its transposed writes fill
  // eight whole chunks, which the tile puts into different banks.
  static constexpr u32 kPatchDown = kTransposes && kThreadsAcross > 8
                                        ? smaller(smaller(16u / kWriteBytes, 4u), kThreadsDown)
                                        : 1;

  static TW_HOST_DEVICE constexpr u32 line_of(u32 thread) {
    return (thread / (kThreadsAcross * kPatchDown) * kPatchDown + thread / 8 % kPatchDown) * kRun;
  }

  static TW_HOST_DEVICE constexpr u32 column_of(u32 thread) {
    const u32 across = kPatchDown > 1 ? thread / (8 * kPatchDown) * 8 + thread % 8 : thread;
    return across % kThreadsAcross * kVector;
  }

  static TW_HOST_DEVICE constexpr bool takes_part(u32 thread, u32 down) {
    return (down + 1) * kLineStep <= kLines || line_of(thread) + down * kLineStep < kLines;
  }

  // Where a thread writes. `element` picks the row when the copy transposes.
  static TW_HOST_DEVICE constexpr u32 lds_offset(u32 thread, u32 down, u32 across, u32 element) {
    if constexpr (kTransposes) {
      return Layout::moved(Layout::offset(column_of(thread), line_of(thread) * sizeof(T)),
                           element + across * kColumnStep, down * kLineStep * sizeof(T));
    } else {
      return Layout::offset(line_of(thread), down * kLineStep,
                            (column_of(thread) + across * kColumnStep) * sizeof(T));
    }
  }
};

template <class Shape, class Source>
class TileCopy {
 public:
  using Tile = typename Shape::Tile;
  static constexpr int kWrites = Shape::kPassesDown * Shape::kPassesAcross * Shape::kWritesPerPass;

  TileCopy() = default;
  TW_DEVICE TileCopy(const Source& source) : source_(source) {}

  // Starts the loads of a K step into registers. Ragged allows 0 < depth < Shape::kDepth.
  template <bool Ragged>
  TW_DEVICE void fetch(u32 step, u32 depth) {
    source_.seek(step, depth);
    TW_UNROLL
    for (u32 down = 0; down < Shape::kPassesDown; ++down) {
      TW_UNROLL
      for (u32 across = 0; across < Shape::kPassesAcross; ++across) {
        TW_UNROLL
        for (u32 i = 0; i < Shape::kRun; ++i) {
          held_[down][across][i] = source_.template load<Ragged>(down * Shape::kLineStep + i,
                                                                 across * Shape::kColumnStep);
        }
      }
    }
  }

  TW_DEVICE void deposit(Tile& tile) const {
    const u32 thread = thread_index();
    TW_UNROLL
    for (u32 down = 0; down < Shape::kPassesDown; ++down) {
      if (!Shape::takes_part(thread, down)) continue;
      TW_UNROLL
      for (u32 across = 0; across < Shape::kPassesAcross; ++across) {
        TW_UNROLL
        for (u32 row = 0; row < Shape::kWritesPerPass; ++row) {
          char* to =
              in_lds<Shape::kWriteBytes>(tile.bytes + Shape::lds_offset(thread, down, across, row));
          if constexpr (Shape::kTransposes) {
            store_aligned(to, gather(held_[down][across], row));
          } else {
            store_aligned(to, held_[down][across][0]);
          }
        }
      }
    }
  }

  // fetch and deposit in one, past the registers.
  template <bool Ragged>
  TW_DEVICE void copy_async(u32 step, u32 depth, Tile& tile) {
    static_assert(!Shape::kTransposes);
    const u32 thread = thread_index();
    source_.seek(step, depth);
    TW_UNROLL
    for (u32 down = 0; down < Shape::kPassesDown; ++down) {
      if (!Shape::takes_part(thread, down)) continue;
      TW_UNROLL
      for (u32 across = 0; across < Shape::kPassesAcross; ++across) {
        source_.template copy_async<Ragged>(tile.bytes + Shape::lds_offset(thread, down, across, 0),
                                            down * Shape::kLineStep, across * Shape::kColumnStep);
      }
    }
  }

 private:
  using Vector = Bits<Shape::kVectorBytes>;
  using Element = Bits<Tile::kSize>;

  static TW_DEVICE Array<Element, Shape::kRun> gather(const Vector (&run)[Shape::kRun], u32 row) {
    Array<Element, Shape::kRun> along_k;
    TW_UNROLL
    for (u32 i = 0; i < Shape::kRun; ++i) {
      along_k[i] = bit_cast<Array<Element, Shape::kVector>>(run[i])[row];
    }
    return along_k;
  }

  Source source_;
  Vector held_[Shape::kPassesDown][Shape::kPassesAcross][Shape::kRun];
};

}  // namespace tw

#endif
