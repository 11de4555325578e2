// Hands tiles to resident blocks as they become free. Tiles differ in length, and under a fixed
// assignment the blocks that share weights would drift apart, and miss each other in L2.
#ifndef TILEWRIGHT_GROUPED_TILE_CLAIMS_HPP
#define TILEWRIGHT_GROUPED_TILE_CLAIMS_HPP

#include "tilewright/device/arch/warpgroup.hpp"

#if defined(TW_NVIDIA)

namespace tw::grouped {

// It lies in the workspace, which no earlier launch has cleared. So block 0 zeroes `claimed` and
// then sets `state` to a mark, and the last claim takes the mark away again.
struct ClaimCounter {
  u64 state;
  u32 claimed;
};

// One thread of each block has one. Its first tile is its block's number.
class TileClaims {
  static constexpr u64 kOpen = 0xd1b54a32d192ed03;

 public:
  TW_DEVICE TileClaims(void* counter, u32 tiles)
      : counter_(static_cast<ClaimCounter*>(counter)), tiles_(tiles), blocks_(block_count()) {}

  TW_DEVICE u32 first() const {
    if (block_index() == 0 && tiles_ > blocks_) {
      counter_->claimed = 0;
      store_releasing(&counter_->state, kOpen);
    }
    return block_index();
  }

  // Call it once after each tile. A number past the last tile means that none is left.
  TW_DEVICE u32 next() {
    if (tiles_ <= blocks_) return tiles_;
    while (!is_open_) is_open_ = load_acquiring(&counter_->state) == kOpen;
    const u32 claim = draw_ticket(&counter_->claimed);
    if (claim == tiles_ - 1) store_releasing(&counter_->state, 0);
    return blocks_ + claim;
  }

 private:
  ClaimCounter* counter_;
  u32 tiles_, blocks_;
  bool is_open_ = false;
};

}  // namespace tw::grouped

#endif
#endif
