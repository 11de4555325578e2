// Where a context's keys and values lie: in pages, or in one tensor. A Gather reads either.
#ifndef TILEWRIGHT_ATTENTION_CACHES_HPP
#define TILEWRIGHT_ATTENTION_CACHES_HPP

#include "attention/kernels/grouped_rows.hpp"
#include "tilewright/device/tile/gather.hpp"

namespace tw::attention {

// A key past the end, or in a page that does not exist, is not read and counts as zeros.
template <class T>
struct PagedLines {
  using Element = T;
  struct Place {
    u32 page, line;
  };

  const T* head;
  i64 page_stride, line_stride;
  u32 length, pages, page_size, reciprocal;
  const i32* table;
  int end;

  TW_DEVICE Place find(int key) const {
    // The estimate is at most one too low.
    u32 entry = u64{static_cast<u32>(key)} * reciprocal >> 32, line = key - entry * page_size;
    if (line >= page_size) ++entry, line -= page_size;
    // Left to itself, the compiler holds each comparison, which on AMD takes two scalar registers.
    return {load_or_zero<4>(table + entry, key < end), opaque(key < end ? line : ~0u)};
  }

  TW_DEVICE const T* at(Place place) const {
    const T* start = head + place.page * page_stride + place.line * line_stride;
    return place.page < pages && place.line != ~0u ? start : nullptr;
  }
};

template <class T>
struct DenseLines {
  using Element = T;
  using Place = int;

  const T* head;
  i64 line_stride;
  u32 length;
  int end;

  TW_DEVICE Place find(int key) const { return key; }
  TW_DEVICE const T* at(Place key) const { return key < end ? head + key * line_stride : nullptr; }
};

template <class T>
struct CacheTensor {
  const T* data;
  const i64 (&strides)[4];
  i64 width;

  TW_DEVICE CacheTensor(const T* first, const i64 (&steps)[4], i64 columns)
      : data(first), strides(steps), width(columns) {}

  // Zero if every row is aligned to eight elements.
  TW_DEVICE u32 unaligned() const {
    return (reinterpret_cast<u64>(data) / sizeof(T) | strides[0] | strides[1] | strides[2]) % 8;
  }
  TW_DEVICE bool is_start_of(const CacheTensor& other) const {
    return data == other.data && width <= other.width && strides[0] == other.strides[0] &&
           strides[1] == other.strides[1] && strides[2] == other.strides[2];
  }
};

template <class Args>
struct PagedCache {
  static constexpr bool kReadsLengths = true;
  const Args& args;

  TW_DEVICE auto keys() const {
    return CacheTensor(args.k_pages, args.k_pages_strides, args.dim_qk);
  }
  TW_DEVICE auto values() const {
    return CacheTensor(args.v_pages, args.v_pages_strides, args.dim_v);
  }
  TW_DEVICE float key_scale() const { return args.k_scale; }
  TW_DEVICE float value_scale() const { return args.v_scale; }

  TW_DEVICE bool has_one_length() const { return args.batch == 1; }
  TW_DEVICE int length(int batch) const {
    const int room = args.most_pages * args.page_size;
    return larger(smaller(*in_global<4>(args.lengths + batch * args.lengths_strides[0]), room), 0);
  }

  template <class T>
  TW_DEVICE PagedLines<T> lines(const CacheTensor<T>& tensor, Context context, int end) const {
    const u32 page_size = args.page_size;
    return {tensor.data + context.kv_head * tensor.strides[1],
            tensor.strides[0],
            tensor.strides[2],
            static_cast<u32>(tensor.width),
            static_cast<u32>(args.pages),
            page_size,
            ~0u / page_size,
            args.page_table + context.batch * args.page_table_strides[0],
            end};
  }
};

template <class Args>
struct DenseCache {
  static constexpr bool kReadsLengths = false;
  const Args& args;

  TW_DEVICE auto keys() const { return CacheTensor(args.k, args.k_strides, args.dim_qk); }
  TW_DEVICE auto values() const { return CacheTensor(args.v, args.v_strides, args.dim_v); }
  TW_DEVICE float key_scale() const { return 1; }
  TW_DEVICE float value_scale() const { return 1; }

  TW_DEVICE bool has_one_length() const { return true; }
  TW_DEVICE int length(int) const { return args.seq_k; }

  template <class T>
  TW_DEVICE DenseLines<T> lines(const CacheTensor<T>& tensor, Context context, int end) const {
    return {row_of(tensor.data, tensor.strides, context.batch, context.kv_head, 0),
            tensor.strides[2], static_cast<u32>(tensor.width), end};
  }
};

}  // namespace tw::attention

#endif
