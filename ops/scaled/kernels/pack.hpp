// From a checkpoint's tensors to the packed layout. Each thread makes 16 bytes at a time.
#ifndef TILEWRIGHT_SCALED_PACK_HPP
#define TILEWRIGHT_SCALED_PACK_HPP

#include "scaled/kernels/layout.hpp"
#include "tilewright/device/convert.hpp"

namespace tw::scaled {

template <Format F, class Args>
class Packer {
  using L = Layout<F>;
  using Chunk = Array<u32, 4>;
  // An OCP code is worth half as much in FNUZ, so there the scales are doubled.
  static constexpr bool kToFnuz = L::kFloat8 && kFnuz;

 public:
  template <int Threads>
  static TW_DEVICE void run(const Args& args, f64 layout) {
    const PackedWeight<F> shape(args.packed, args.n, args.k);
    const u64 chunks = shape.size() / 16;
    await_previous_kernel();
    for (u64 i = u64{block_index()} * Threads + thread_index(); i < args.experts * chunks;
         i += args.blocks * Threads) {
      const Packer packer(args, shape, i / chunks);
      store_aligned(in_global<16>(args.packed + i * 16), packer.chunk_at(i % chunks * 16, layout));
    }
  }

 private:
  TW_DEVICE Packer(const Args& args, const PackedWeight<F>& shape, i64 expert)
      : args_(args), shape_(shape), expert_(expert) {}

  TW_DEVICE Chunk chunk_at(u64 byte, f64 layout) const {
    if (byte < kHeaderBytes) return bit_cast<Chunk>(Array<f64, 2>{{byte ? 0 : layout, 0}});
    const u64 blocks = u64{shape_.panels} * shape_.steps, place = byte - kHeaderBytes;
    const u64 block = place / L::kBlockBytes;
    Chunk chunk;
    if (block >= blocks) {
      const u64 first = (place - blocks * L::kBlockBytes) / 4;
      for_each<4>([&](int i) { chunk[i] = bit_cast<u32>(tail_scale(first + i)); });
      return chunk;
    }
    const i64 first_row = block / shape_.steps * kPanelRows, step = block % shape_.steps;
    const u32 offset = place % L::kBlockBytes;
    if (offset < L::kCodeBytes) return codes(first_row, step, offset / 16);
    const i64 row = first_row + (offset - L::kCodeBytes) / 4;
    for_each<4>([&](int i) { chunk[i] = scale_word(row + i, step); });
    return chunk;
  }

  // The inverse of Layout::chunk_offset finds the chunk's row and piece.
  TW_DEVICE Chunk codes(i64 first_row, i64 step, u32 number) const {
    constexpr int kBits = L::kNibbles ? 4 : 8, kInWord = 32 / kBits;
    const u32 lane = number % 64, unswizzled = number % 8 ^ number / 8 % 8;
    const u32 tile_row = number / 64 / L::kHalves * 16 + (kNvidiaOrder ? lane / 4 : lane % 16);
    const i64 row = first_row + (L::kFloat8 ? number / 8 : tile_row);
    const u32 piece = L::kFloat8 ? unswizzled % 4 : kNvidiaOrder ? lane % 4 : lane / 16;
    const u32 half = L::kFloat8 ? unswizzled / 4 : number / 64 % L::kHalves;
    Chunk chunk{};
    for_each<4 * kInWord>([&](int i) {
      const u32 value = code(row, step * kStepDepth + L::depth_of(piece, half, i));
      chunk[i / kInWord] |= value << i % kInWord * kBits;
    });
    return chunk;
  }

  template <class T>
  TW_DEVICE T read(const T* tensor, const i64 (&strides)[3], i64 row, i64 column) const {
    return *in_global<sizeof(T)>(tensor + expert_ * strides[0] + row * strides[1] +
                                 column * strides[2]);
  }

  TW_DEVICE u32 code(i64 row, i64 k) const {
    if (row >= args_.n || k >= args_.k) return 0;
    const u32 byte = u8(read(args_.data, args_.data_strides, row, L::kNibbles ? k / 2 : k));
    if (L::kNibbles) return byte >> k % 2 * 4 & 15;
    // FNUZ has one zero, and its NaN has the code of OCP's negative zero.
    if (kToFnuz) return byte == 0x80 ? 0 : byte % 128 == 0x7f ? 0x80 : byte;
    return byte;
  }

  TW_DEVICE auto scale(i64 row, i64 column) const {
    return widen(read(args_.scales, args_.scales_strides, row, column));
  }

  TW_DEVICE u32 scale_word(i64 row, i64 step) const {
    u32 word = 0;
    if constexpr (F == Format::mxfp4) {
      for_each<4>([&](int i) {
        const bool exists = row < args_.n && (step * 4 + i) * 32 < args_.k;
        word |= u32(exists ? scale(row, step * 4 + i) : 127) << 8 * i;
      });
    } else if (row < args_.n) {
      const u32 zero = args_.zeros ? read(args_.zeros, args_.zeros_strides, row, step) : 8;
      word = (bit_cast<u32>(scale(row, step)) & ~0xffu) | zero;
    }
    return word;
  }

  TW_DEVICE f32 tail_scale(u64 index) const {
    if (index >= (L::kRowScales ? args_.n : shape_.tail_scales())) return 0;
    const f32 value =
        L::kRowScales ? scale(index, 0) : scale(index / shape_.steps / 2, index % shape_.steps);
    return kToFnuz ? 2 * value : value;
  }

  const Args& args_;
  const PackedWeight<F>& shape_;
  const i64 expert_;
};

}  // namespace tw::scaled

#endif
