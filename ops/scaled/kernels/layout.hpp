// How a packed N x K weight lies in memory. reference.py has the same in NumPy.
//
//   header   128 bytes, of which the first 8 are a double that names the layout
//   blocks   for each panel of 64 rows, for each K step of 128: the codes, and for a 4-bit format
//            a word of scales for each row. What lies outside the weight is zero
//   tail     f32 scales: for each block of f8_block128, or for each row of f8_rowwise and w8a16
//
// A block is four tiles of 16 rows. A row of a tile is cut into four pieces, and a piece is one
// chunk of 16 bytes, or two for an 8-bit format. Codes that are widened lie in the order in which
// the matrix units' lanes want them. f8 lies as wgmma reads it: in lines with swizzled chunks.
#ifndef TILEWRIGHT_SCALED_LAYOUT_HPP
#define TILEWRIGHT_SCALED_LAYOUT_HPP

#include "tilewright/device/types.hpp"

namespace tw::scaled {

enum class Format { f8_block128, f8_rowwise, w8a16, w4a16_g128, mxfp4 };

constexpr int kPanelRows = 64, kStepDepth = 128, kHeaderBytes = 128;

#if defined(TW_NVIDIA)
constexpr bool kNvidiaOrder = true;
#else
constexpr bool kNvidiaOrder = false;
#endif

template <Format F>
struct Layout {
  static constexpr bool kFloat8 = F == Format::f8_block128 || F == Format::f8_rowwise;
  static constexpr bool kNibbles = F == Format::w4a16_g128 || F == Format::mxfp4;
  static constexpr bool kRowScales = F == Format::f8_rowwise || F == Format::w8a16;
  static constexpr int kHalves = kNibbles ? 1 : 2;  // the chunks of a piece
  static constexpr int kCodeBytes = kPanelRows * 64 * kHalves;
  static constexpr int kBlockBytes = kCodeBytes + (kNibbles ? 4 * kPanelRows : 0);

  static TW_DEVICE u32 chunk_offset(u32 row, u32 piece, u32 half) {
    if (kFloat8) return row * 128 + ((half * 4 + piece) ^ row % 8) * 16;
    const u32 lane = kNvidiaOrder ? row % 16 * 4 + piece : piece * 16 + row % 16;
    return ((row / 16 * kHalves + half) * 64 + lane) * 16;
  }

  // Where along the K step a chunk's code lies. Neighbours along K are 16 bits apart, so that one
  // mask picks a pair.
  static TW_DEVICE u32 depth_of(u32 piece, u32 half, u32 code) {
    if (kFloat8) return (half * 4 + piece) * 16 + code;
    const u32 pair = kNibbles ? code / 8 * 4 + code % 4 : half * 8 + code / 4 * 2 + code % 2;
    const u32 second = code / (kNibbles ? 4 : 2) % 2;
    return pair / 4 * 32 + second +
           (kNvidiaOrder ? pair % 4 * 8 + piece * 2 : piece * 8 + pair % 4 * 2);
  }

  // For mxfp4 the word is four scales. For w4a16_g128 it is an f32 whose low byte is the zero
  // point.
  static TW_DEVICE u32 word_offset(u32 row) { return kCodeBytes + 4 * row; }
};

template <Format F>
struct PackedWeight {
  const u8* bytes;
  u32 panels, steps;

  TW_DEVICE PackedWeight(const u8* start, i64 n, i64 k)
      : bytes(start), panels(ceil_div<i64>(n, kPanelRows)), steps(ceil_div<i64>(k, kStepDepth)) {}

  TW_DEVICE const u8* block(u32 panel, u32 step) const {
    return bytes + kHeaderBytes + (u64{panel} * steps + step) * Layout<F>::kBlockBytes;
  }

  TW_DEVICE const f32* tail() const { return reinterpret_cast<const f32*>(block(panels, 0)); }
  TW_DEVICE const f32* block_scale(u32 panel, u32 step) const {
    return tail() + u64{panel} * steps + step;
  }

  TW_DEVICE u64 tail_scales() const {
    return u64{panels} * (Layout<F>::kNibbles ? 0 : Layout<F>::kRowScales ? kPanelRows : steps);
  }

  // The distance to the next expert.
  TW_DEVICE u64 size() const {
    return kHeaderBytes + u64{panels} * steps * Layout<F>::kBlockBytes +
           ceil_div<u64>(tail_scales(), 32) * 128;
  }
};

}  // namespace tw::scaled

#endif
