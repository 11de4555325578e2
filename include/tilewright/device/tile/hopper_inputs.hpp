// Reads a declared epilogue's inputs for wgmma's accumulators. formula.hpp explains readers.
#ifndef TILEWRIGHT_DEVICE_HOPPER_INPUTS_HPP
#define TILEWRIGHT_DEVICE_HOPPER_INPUTS_HPP

#include "tilewright/device/arch/hopper.hpp"
#include "tilewright/device/tile/formula.hpp"

#if defined(TW_NVIDIA)

namespace tw {

// Four neighbouring lanes each bring a line of a 4 x 4 matrix, and each takes a column.
template <class T>
TW_DEVICE Array<T, 4> transposed_in_quad(Array<T, 4> items) {
  for_each<2>([&](int round) {
    const int step = 1 << round;
    const bool upper = lane_index() & step;
    for_each<4>([&](int low) {
      if (low & step) return;
      const T a = items[low], b = items[low + step], got = shuffle_xor(upper ? a : b, step);
      items[low] = upper ? got : a;
      items[low + step] = upper ? b : got;
    });
  });
  return items;
}

// 16 rows of a warp. Lanes past an edge read the edge's values.
struct WarpRows {
  const EpilogueArgs& args;
  u32 first_row, first_column, batch, last_row, last_column;

  template <class T, int Rank>
  TW_DEVICE const T* start_in(const EpilogueInput& input, u32 down) const {
    const u32 row = smaller(first_row + down, last_row);
    return result_row<Rank>(args, row, batch).template start_in<T>(input);
  }
};

// A lane's value i lies in the row lane / 4 + i / 2 % 2 * 8, and in the column
// lane % 4 * 2 + i / 4 * 8 + i % 2. With Flipped, the kernel's rows are the result's columns.
// Whole promises that all the columns exist, and that the matrices take vectors.
template <int Columns, int Rank, bool Flipped, bool Whole>
struct PatchReader : WarpRows {
  static constexpr int kCount = Columns / 2;

  template <class T, Extent Along>
  TW_DEVICE auto tensor(int number) const {
    const EpilogueInput& input = args.inputs[number];
    const u32 lane = lane_index();
    const T* const starts[] = {start_in<T, Rank>(input, lane / 4),
                               start_in<T, Rank>(input, lane / 4 + 8)};
    if constexpr (Along == (Flipped ? Extent::column : Extent::row)) {
      const Array<T, 2> rows{{*starts[0], *starts[1]}};
      return [=] { return gathered([&](int i) { return rows[i / 2 % 2]; }); };
    } else if constexpr (Along != Extent::matrix) {
      Array<T, kCount / 2> columns;
      for_each<kCount / 2>([&](int i) {
        const u32 column = first_column + lane % 4 * 2 + i / 2 * 8 + i % 2;
        columns[i] =
            starts[0][(Whole ? column : smaller(column, last_column)) * input.column_stride];
      });
      return [=] { return gathered([&](int i) { return columns[i / 4 * 2 + i % 2]; }); };
    } else {
      // A lane loads eight neighbouring columns, and then trades pairs within its quad.
      using Pairs = Array<Bits<2 * sizeof(T)>, 4>;
      Array<Pairs, kCount / 8> runs;
      const u32 first = first_column + lane % 4 * 8;
      if (Whole || (input.alignment >= 16 && first_column + Columns - 1 <= last_column)) {
        for_each<kCount / 8>(
            [&](int n) { runs[n] = load_aligned<Pairs>(starts[n % 2] + first + n / 2 * 32); });
      } else {
        for_each<kCount / 8>([&](int n) {
          runs[n] =
              bit_cast<Pairs>(load_run<8>(input, starts[n % 2], first + n / 2 * 32, last_column));
        });
      }
      return [=] {
        Array<Array<T, 8>, kCount / 8> own;
        for_each<kCount / 8>(
            [&](int n) { own[n] = bit_cast<Array<T, 8>>(transposed_in_quad(runs[n])); });
        return gathered([&](int i) { return own[i / 16 * 2 + i / 2 % 2][i / 4 % 4 * 2 + i % 2]; });
      };
    }
  }

 private:
  template <class Element>
  static TW_DEVICE auto gathered(Element element) {
    Array<decltype(element(0)), kCount> elements;
    for_each<kCount>([&](int i) { elements[i] = element(i); });
    return elements;
  }
};

// Reads nothing, but brings Columns columns of the matrices into L2.
template <int Columns, int Rank>
struct PrefetchingReader : WarpRows {
  static constexpr int kCount = 1;

  template <class T, Extent Along>
  TW_DEVICE auto tensor(int number) const {
    const EpilogueInput& input = args.inputs[number];
    const u32 bytes = smaller<u32>(Columns, last_column + 1 - first_column) * sizeof(T) & ~15u;
    if (Along == Extent::matrix && input.alignment >= 16 && bytes > 0 && lane_index() < 16) {
      prefetch_to_l2(start_in<T, Rank>(input, lane_index()) + first_column, bytes);
    }
    return [] { return Array<T, 1>{}; };
  }
};

}  // namespace tw

#endif
#endif
