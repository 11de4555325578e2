// What an MMA atom tells the tiles about one multiplication of kRows x kDepth by kColumns x kDepth.
//
//   Down, Across          the LaneMap of the accumulators' rows, and of their columns
//   Accumulators          a lane's share: for each run of columns, the runs of its rows in order
//   Fragment              a lane's share of an operand: kRuns runs along K (run_row, run_byte)
//   load                  fetches a Fragment from the LDS line at fragment_row and fragment_byte
//   multiply              one of the kIssues instructions that make up the multiplication
//   to_fragment           makes a Fragment of A from values that lie as accumulators do
#ifndef TILEWRIGHT_DEVICE_ARCH_LANE_MAP_HPP
#define TILEWRIGHT_DEVICE_ARCH_LANE_MAP_HPP

#include "tilewright/device/platform.hpp"

namespace tw {

// One axis of a tile is dealt out in runs of Run to Groups groups of lanes, Stride lanes apart.
template <int Run, int Groups, int Stride>
struct LaneMap {
  static constexpr int kRun = Run, kGroups = Groups, kStride = Stride;

  // The coordinate of a lane's i-th value along the axis.
  static TW_HOST_DEVICE constexpr u32 at(u32 lane, u32 i) {
    return lane / Stride % Groups * Run + i / Run * Groups * Run + i % Run;
  }
};

// What holds for an atom unless it says otherwise.
struct AtomTraits {
  static constexpr bool kOnMatrixUnit = true;
  static constexpr bool kWarpgroup = false;          // four waves multiply together, from LDS
  static constexpr bool kLoadsTransposed = false;    // it can read a tile in which K runs down
  static constexpr bool kTakesAccumulators = false;  // it has to_fragment
  static constexpr int kSwizzleRows = 8;             // the least period of a swizzle that suits it
  static constexpr int kRuns = 1;
};

}  // namespace tw

#endif
