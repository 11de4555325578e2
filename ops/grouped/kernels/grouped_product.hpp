// What one launch multiplies: each group of x's rows by that group's weights.
#ifndef TILEWRIGHT_GROUPED_PRODUCT_HPP
#define TILEWRIGHT_GROUPED_PRODUCT_HPP

#include "tilewright/device/convert.hpp"

namespace tw::grouped {

template <class T>
struct Strided {
  T* data;
  i64 row_stride, column_stride;

  TW_DEVICE T* at(i64 row, i64 column) const {
    return data + row * row_stride + column * column_stride;
  }

  template <int Vector>
  TW_DEVICE bool takes_vectors(u32 columns) const {
    return (column_stride == 1) &
           ((reinterpret_cast<u64>(data) / sizeof(T) | row_stride | columns) % Vector == 0);
  }
};

template <class T>
TW_DEVICE Strided<T> strided(T* data, const i64 (&strides)[2]) {
  return {data, strides[0], strides[1]};
}

// With a tail, the rows past the last end form one more group, whose results are zeros.
struct Groups {
  const i32* ends;
  u32 count, rows;
  bool has_tail;

  // An end is never before its group's beginning, nor past the last row.
  TW_DEVICE u32 end_of(u32 group, u32 begin) const {
    if (group >= count) return rows;
    return smaller<i32>(larger<i32>(*in_global<4>(ends + group), begin), rows);
  }
};

// A run of the columns of one group's weights. Those from `end` on are not wanted.
struct Columns {
  u32 group, first, end;
};

template <class T>
struct Product {
  Strided<const T> x;
  const u32* sources;  // the row of x for each row of y, or null if they are the same
  Strided<T> y;
  Groups groups;
  u32 n, k;
  // The weights then have n columns of the gate and n more, and y is silu(gate) * the others.
  bool is_gated;

  TW_DEVICE const T* x_row(u32 row) const {
    return x.at(sources ? *in_global<4>(sources + row) : row, 0);
  }

  // A block takes its weights in pairs of runs, each Width wide: neighbours, or the gate's columns
  // and their partners. This is one run of the pair whose results start at `column`.
  template <int Width>
  TW_DEVICE Columns columns(u32 group, u32 column, bool is_second) const {
    return {group, column + is_second * (is_gated ? n : Width), n << (is_gated & is_second)};
  }

  TW_DEVICE u32 k_steps(u32 group, u32 depth) const {
    return group < groups.count ? ceil_div(k, depth) : 0;
  }
};

template <class T, class Args>
TW_DEVICE Product<T> product_of_gemm(const Args& args) {
  return {strided(args.x, args.x_strides),
          nullptr,
          strided(args.y, args.y_strides),
          {args.ends, u32(args.groups), u32(args.m), true},
          u32(args.n),
          u32(args.k),
          false};
}

}  // namespace tw::grouped

#endif
