// The expert layer's workspace, and its two products. A pair is one token with one of its experts.
// Pairs are sorted by expert into slots, and those of no expert get none.
#ifndef TILEWRIGHT_GROUPED_EXPERT_LAYER_HPP
#define TILEWRIGHT_GROUPED_EXPERT_LAYER_HPP

#include "grouped/kernels/grouped_product.hpp"

namespace tw::grouped {

// The family's workspace_bytes adds up the same parts.
template <class T>
struct LayerWorkspace {
  static constexpr int kCounterBytes = 256;

  Strided<T> outputs, activations;  // a row for each slot
  u32 *token_of_slot, *slot_of_pair;
  i32* ends;
  u32* counts;  // for each chunk of pairs, and each e up to `experts`: how many have an id under e

  template <class Args>
  TW_DEVICE explicit LayerWorkspace(const Args& args) {
    const i64 pairs = args.tokens * args.top_k;
    outputs = {reinterpret_cast<T*>(static_cast<char*>(args.workspace) + kCounterBytes),
               ceil_div<i64>(args.hidden, 8) * 8, 1};
    activations = {outputs.at(pairs, 0), ceil_div<i64>(args.intermediate, 8) * 8, 1};
    token_of_slot = reinterpret_cast<u32*>(activations.at(pairs, 0));
    slot_of_pair = token_of_slot + pairs;
    ends = reinterpret_cast<i32*>(slot_of_pair + pairs);
    counts = slot_of_pair + pairs + args.experts;
  }
};

// The first stage gathers tokens and multiplies up, and the second multiplies down.
template <class T, class Args>
TW_DEVICE Product<T> product_of_layer(const Args& args) {
  const LayerWorkspace<T> workspace(args);
  const Groups groups{workspace.ends, u32(args.experts), u32(args.tokens * args.top_k), false};
  const u32 hidden = args.hidden, intermediate = args.intermediate;
  if (args.stage == 0) {
    return {strided(args.x, args.x_strides),
            workspace.token_of_slot,
            workspace.activations,
            groups,
            intermediate,
            hidden,
            true};
  }
  return {{workspace.activations.data, workspace.activations.row_stride, 1},
          nullptr,
          workspace.outputs,
          groups,
          hidden,
          intermediate,
          false};
}

}  // namespace tw::grouped

#endif
