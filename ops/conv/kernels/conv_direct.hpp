// Forward and backward data for a filter that fits in LDS: few channels, narrow groups or few
// features. An implicit GEMM would fetch each input once for every tap. Here a block keeps its
// filters, and walks rectangles of pixels. For each it fetches one patch of the gathered tensor,
// and the matrix units read every tap straight from that.
//
// A cell of the patch holds one pixel's channels, for each of the block's groups. Where channels
// make no whole vector, the patch is unrolled along w: a cell then holds what one row of the filter
// meets at one pixel of the result, so that three channels fill the atoms as well as any.
#ifndef TILEWRIGHT_OPS_CONV_DIRECT_HPP
#define TILEWRIGHT_OPS_CONV_DIRECT_HPP

#include "conv/kernels/conv_output.hpp"
#include "tilewright/device/access.hpp"
#include "tilewright/device/tile/mma.hpp"

namespace tw {

template <class Config, class Args = ConvPatchArgs>
class DirectConv {
  using T = typename Config::Element;
  using Out = typename Config::Out;
  using Atom = typename Config::Atom;
  using Tile = RegisterTile<Atom, Config::kWaveRows, Config::kColumns>;
  using Staged = StagedRows<Tile>;
  static constexpr int kVector = 16 / sizeof(T), kThreads = Config::kWaves * kWaveSize;
  static constexpr int kStepChunks = Atom::kDepth / kVector;
  static constexpr bool kUnrolled = Config::kVector == 1;
  static constexpr u32 kNowhere = 1u << 30, kZerosAt = Config::kLdsBytes - 16;
  using Chunk = Array<Bits<sizeof(T)>, kVector>;

 public:
  TW_DEVICE explicit DirectConv(const Args& args)
      : args_(args), lds_(block_lds<Config::kLdsBytes>()) {
    const u32 column_tiles = ceil_div<u32>(args.features, Config::kColumns);
    const u32 across = column_tiles * ceil_div<u32>(args.groups, args.block_groups.length);
    const u32 block = args.first_block + block_index();
    walker_ = block / across;
    first_column_ = block % across % column_tiles * Config::kColumns;
    first_group_ = block % across / column_tiles * args.block_groups.length;
    groups_ = smaller<u32>(args.block_groups.length, args.groups - first_group_);
    steps_ = ceil_div<u32>(args.taps.size ? args.chunks.length : 0, kStepChunks);
  }

  TW_DEVICE void run() const {
    list_chunks();
    release_next_kernel();
    await_previous_kernel();
    if (steps_ > 0) anew().load_filters();
    TW_NO_UNROLL
    for (u32 index = walker_; index < args_.tiles; index += args_.walkers) {
      const Rectangle tile(reread(args_), index);
      if (steps_ > 0) anew().load_patch(tile);
      commit_async_copies();
      await_async_copies<0>();
      lds_barrier();
      const u32 parts = ceil_div<u32>(tile.rows, Tile::kRows) * args_.block_groups.length;
      TW_NO_UNROLL
      for (u32 part = wave_index(); part < parts; part += Config::kWaves) {
        u32 down = part;
        const u32 group = split_off(down, args_.block_groups);
        if (group >= groups_) continue;
        const Tile acc = anew().multiply(tile, down * Tile::kRows, group);
        anew().drain(acc, tile, down * Tile::kRows, first_group_ + group);
      }
      lds_barrier();
    }
  }

 private:
  TW_DEVICE DirectConv(const DirectConv& other, const Args& args)
      : args_(args),
        lds_(other.lds_),
        walker_(other.walker_),
        first_column_(other.first_column_),
        first_group_(other.first_group_),
        groups_(other.groups_),
        steps_(other.steps_) {}

  // Each stage loads the arguments that it needs.
  TW_DEVICE DirectConv anew() const { return {*this, reread(args_)}; }

  // Its rows are its pixels, line by line, in lines of the full tile width.
  struct Rectangle {
    u32 x, y, image, rows;

    TW_DEVICE Rectangle(const ConvPatchArgs& args, u32 index) {
      x = split_off(index, args.tiles_across) * args.tile_width.length;
      y = split_off(index, args.tiles_down) * args.tile_height;
      image = index;
      rows = smaller<u32>(args.tile_height, args.pixels.dimensions[1].length - y) *
             args.tile_width.length;
    }
  };

  TW_DEVICE u32* chunk_offsets() const {
    return reinterpret_cast<u32*>(lds_ + Config::kWaves * sizeof(Staged));
  }

  // How far along an axis the patch starts before the first tap, where taps step backwards.
  TW_DEVICE i32 reach_back(int axis) const {
    const i32 taps = args_.taps.dimensions[axis + 1].length;
    return larger<i32>(0, -(taps - 1) * static_cast<i32>(args_.axes[axis].tap_step));
  }

  // A chunk is so far into the channels of tap (x, y), or into unrolled row y.
  struct ChunkPlace {
    u32 within, x, y;

    TW_DEVICE ChunkPlace(const ConvPatchArgs& args, u32 chunk) {
      within = split_off(chunk, args.line_chunks);
      x = kUnrolled ? 0 : split_off(chunk, args.taps.dimensions[1]);
      y = chunk;
    }
  };

  // Where each chunk lies from a pixel's corner of the patch. Those that only fill up the last step
  // read zeros, as a zero weight would not hide an infinity.
  TW_DEVICE void list_chunks() const {
    for (u32 chunk = thread_index(); chunk < steps_ * kStepChunks; chunk += kThreads) {
      const ChunkPlace place(args_, chunk);
      const auto along = [&](int axis, u32 tap) {
        const u32 last = args_.taps.dimensions[axis + 1].length - 1;
        return (args_.axes[axis].tap_step < 0 ? last - tap : tap) * args_.tap_bytes[axis];
      };
      chunk_offsets()[chunk] = chunk < args_.chunks.length
                                   ? 16 * place.within + along(0, place.x) + along(1, place.y)
                                   : kNowhere;
    }
    if (thread_index() == 0) store_aligned(lds_ + kZerosAt, Bits<16>{});
  }

  static TW_DEVICE void copy_chunk(char* lds, const T* source, bool exists) {
#if defined(TW_NVIDIA)
    Window(source, exists).copy_async<16>(lds, 0);
#else
    store_aligned(in_lds<16>(lds), load_or_zero<16>(source, exists));
#endif
  }

  // Of each element of a chunk: how far along w it lies, or kNowhere past the end, and its offset.
  // Offsets within one image have 32 bits, and may wrap on the way.
  struct Elements {
    u32 x[kVector], offset[kVector];

    TW_DEVICE Elements(const ConvArgs& args, const ConvTensor& tensor, u32 within) {
      for_each<kVector>([&](int i) {
        u32 tap = within * kVector + i;
        const u32 channel = split_off(tap, args.taps.dimensions[0]);
        offset[i] = tap * u32(tensor.taps.along[0]) + channel * u32(tensor.taps.along[3]);
        const bool exists =
            tap < u32(args.taps.dimensions[1].length) && channel < u32(args.channels);
        x[i] = exists ? tap * u32(args.axes[0].tap_step) : kNowhere;
      });
    }
  };

  TW_DEVICE void load_filters() const {
    const ConvTensor& filter = args_.dense;
    const u32 chunks = steps_ * kStepChunks, lines = groups_ * Config::kColumns;
    // Up to a whole block's threads go along the chunks, so that each finds its elements once.
    const u32 across = smaller<u32>(chunks, kThreads), down = kThreads / across;
    if (thread_index() >= across * down) return;
    TW_NO_UNROLL
    for (u32 chunk = thread_index() % across; chunk < chunks; chunk += across) {
      const ChunkPlace place(args_, chunk);
      const Elements elements(args_, filter, place.within);
      const T* taps = static_cast<const T*>(filter.data) + place.x * filter.taps.along[0] +
                      place.y * filter.taps.along[1];
      const auto for_each_line = [&](auto copy) {
        TW_UNROLL_BY(2)
        for (u32 line = thread_index() / across; line < lines; line += down) {
          const u32 feature = first_column_ + line % Config::kColumns;
          copy(lds_ + args_.filter_at + line * args_.filter_pitch + 16 * chunk,
               taps + (first_group_ + line / Config::kColumns) * filter.group_stride +
                   feature * filter.feature_stride,
               chunk < args_.chunks.length && feature < args_.features);
        }
      };
      if (!kUnrolled && args_.filter_takes_vectors) {
        for_each_line([&](char* lds, const T* source, bool exists) {
          copy_chunk(lds, source + place.within * kVector, exists);
        });
        continue;
      }
      for_each_line([&](char* lds, const T* source, bool exists) {
        Chunk loaded;
        for_each<kVector>([&](int i) {
          loaded[i] = load_or_zero<sizeof(T)>(source + i32(elements.offset[i]),
                                              exists && elements.x[i] != kNowhere);
        });
        store_aligned(in_lds<16>(lds), loaded);
      });
    }
  }

  // A thread keeps to one chunk of the cells in one column of the patch.
  TW_DEVICE void load_patch(const Rectangle& tile) const {
    const ConvTensor& tensor = args_.gathered;
    const ConvAxis &w = args_.axes[0], &h = args_.axes[1];
    const i32 left = i32(w.origin) + i32(tile.x * w.pixel_step) - (kUnrolled ? 0 : reach_back(0));
    const i32 top = i32(h.origin) + i32(tile.y * h.pixel_step) - reach_back(1);
    const T* first_image = static_cast<const T*>(tensor.data) +
                           tile.image * tensor.pixels.along[3] + first_group_ * tensor.group_stride;
    const u32 line_chunks = args_.patch_width.length * args_.cell_chunks.length;
    const u32 across = smaller<u32>(line_chunks, kThreads), down = kThreads / across;
    const u32 line_bytes = args_.patch_width.length * args_.cell_bytes;
    if (thread_index() >= across * down) return;
    TW_NO_UNROLL
    for (u32 chunk = thread_index() % across; chunk < line_chunks; chunk += across) {
      u32 cell = chunk;
      const u32 in_cell = split_off(cell, args_.cell_chunks);
      char* lds = lds_ + args_.patch_at + cell * args_.cell_bytes + 16 * in_cell;
      u32 group = in_cell;
      const u32 within = split_off(group, args_.line_chunks);
      const i32 x = left + i32(cell) * (kUnrolled ? i32(w.pixel_step) : 1);
      const T* image = first_image + group * tensor.group_stride;
      const u32 column = x * args_.gathered_strides[0];
      const auto offset = [&](u32 line) {
        return column + (top + line) * args_.gathered_strides[1];
      };
      const auto inside = [&](u32 line) { return group < groups_ && top + line < u32(h.length); };
      if constexpr (kUnrolled) {
        constexpr int kInFlight = 32 / kVector;
        const Elements elements(args_, tensor, within);
        TW_NO_UNROLL
        for (u32 first = thread_index() / across; first < args_.patch_height;
             first += kInFlight * down) {
          Chunk loaded[kInFlight];
          for_each<kInFlight>([&](int n) {
            const u32 line = first + n * down;
            const u32 width = line < args_.patch_height && inside(line) ? w.length : 0;
            for_each<kVector>([&](int i) {
              loaded[n][i] = load_or_zero<sizeof(T)>(image + i32(offset(line) + elements.offset[i]),
                                                     x + elements.x[i] < width);
            });
          });
          for_each<kInFlight>([&](int n) {
            const u32 line = first + n * down;
            if (line >= args_.patch_height) return;
            store_aligned(in_lds<16>(lds + line * line_bytes), loaded[n]);
          });
        }
      } else {
        TW_UNROLL_BY(4)
        for (u32 line = thread_index() / across; line < args_.patch_height; line += down) {
          copy_chunk(lds + line * line_bytes, image + i32(offset(line) + within * kVector),
                     inside(line) && u32(x) < u32(w.length));
        }
      }
    }
  }

  TW_DEVICE Tile multiply(const Rectangle& tile, u32 first_row, u32 group) const {
    constexpr int kDown = Tile::kDown;
    const u32 lane = lane_index();
    u32 corners[kDown];
    for_each<kDown>([&](int i) {
      u32 y = first_row + i * Atom::kRows + Atom::template fragment_row<false>(lane);
      y = smaller(y, tile.rows - 1);
      const u32 x = split_off(y, args_.tile_width);
      corners[i] = args_.patch_at + x * args_.pixel_bytes[0] + y * args_.pixel_bytes[1] +
                   16 * group * args_.line_chunks.length;
    });
    const u32* offsets = chunk_offsets() + Atom::template fragment_byte<false>(lane) / 16;
    const u32 pitch = args_.filter_pitch;
    Tile acc{};
    const char* weights =
        lds_ + args_.filter_at + Atom::template fragment_byte<true>(lane) +
        (group * Tile::kColumns + Atom::template fragment_row<true>(lane)) * pitch;
#if defined(TW_NVIDIA)  // clang cannot unroll this loop, and warns if it is asked to
    TW_UNROLL_BY(2)
#endif
    for (u32 step = 0; step < steps_; ++step) {
      OperandA<Atom, Tile::kRows> pixels;
      OperandB<Atom, Tile::kColumns> filters;
      for_each<Tile::kAcross>([&](int j) {
        filters.fragments[0][j] = Atom::template load<false>([&](u32 byte) {
          return in_lds<16>(weights + j * Atom::kColumns * pitch + step * kStepChunks * 16 + byte);
        });
      });
      u32 chunks[sizeof(typename Atom::Fragment) / 16];
      for_each<sizeof(chunks) / 4>([&](int i) { chunks[i] = offsets[step * kStepChunks + i]; });
      for_each<kDown>([&](int i) {
        pixels.fragments[0][i] = Atom::template load<false>([&](u32 byte) {
          return in_lds<16>(lds_ + smaller(corners[i] + chunks[byte / 16], kZerosAt));
        });
      });
      mma(acc, pixels, filters);
    }
    return acc;
  }

  // As drain_convolution, for rows that fill a rectangle.
  TW_DEVICE void drain(const Tile& acc, const Rectangle& tile, u32 first_row, u32 group) const {
    constexpr int kOutVector = kResultVector<Out>;
    constexpr u32 kAcross =
        smaller<u32>(Tile::kColumns / kOutVector, Config::kChannelsFirst ? kWaveSize / 16 : 8);
    constexpr int kDown = kWaveSize / kAcross;
    Staged& staged = reinterpret_cast<Staged*>(lds_)[wave_index()];
    const ConvTensor& result = args_.result;
    const int columns = smaller<u32>(Tile::kColumns, args_.features - first_column_);
    const bool plain = !kHasEpilogue<Args> && only_rounds(args_) && args_.result_takes_vectors &&
                       columns % kOutVector == 0;
    const u32 width = args_.pixels.dimensions[0].length - tile.x;
    Out* corner = static_cast<Out*>(result.data) + group * result.group_stride +
                  first_column_ * result.feature_stride + tile.image * result.pixels.along[3] +
                  tile.x * result.pixels.along[0] + tile.y * result.pixels.along[1];
    struct Line {
      u32 offset;
      bool exists;
      u32 x, y;
    };
    const auto line_of = [&](int slice, u32 down) {
      u32 y = first_row + slice * Staged::kRows + down;
      const bool inside = down < Staged::kRows && y < tile.rows;
      const u32 x = split_off(y, args_.tile_width);
      return Line{x * u32(result.pixels.along[0]) + y * u32(result.pixels.along[1]),
                  inside && x < width, tile.x + x, tile.y + y};
    };
    const u32 first_down = lane_index() / kAcross;
    const int first_across = lane_index() % kAcross * kOutVector;
    TW_NO_UNROLL
    for (int slice = 0; slice < Staged::kSlices; ++slice) {
      staged.store(acc, slice);
      wave_barrier();
      if (plain) {
        for_each<ceil_div<int>(Staged::kRows, kDown)>([&](int pass) {
          const u32 down = pass * kDown + first_down;
          const Line line = line_of(slice, down);
          for_each<Tile::kColumns / kOutVector / kAcross>([&](int run) {
            const int across = first_across + run * kAcross * kOutVector;
            const auto outs =
                narrow_all<Out>(staged.template load<kOutVector>(down % Staged::kRows, across));
            if (line.exists && across < columns)
              store_global(corner + i32(line.offset + across), outs);
          });
        });
      } else {
        TW_NO_UNROLL
        for (u32 down = first_down; down < Staged::kRows; down += kDown) {
          const Line line = line_of(slice, down);
          TW_NO_UNROLL
          for (int across = first_across; line.exists && across < columns;
               across += kAcross * kOutVector) {
            const auto formula = epilogue_of(args_).template for_run<Out, kOutVector>(
                {{line.x, line.y, 0, tile.image}, group}, first_column_ + across, columns - across);
            finish_channels<Out, Config::kEpilogue>(
                args_, corner + i32(line.offset) + across * result.feature_stride,
                result.feature_stride, group * args_.features + first_column_ + across,
                columns - across, staged.template load<kOutVector>(down, across), formula);
          }
        }
      }
      wave_barrier();
    }
  }

  const Args& args_;
  char* const lds_;
  u32 walker_, first_column_, first_group_, groups_, steps_;
};

}  // namespace tw

#endif
