// ck_tile's forward attention in bf16 at head size 128, with the tile and the pipeline that its
// generator picks for gfx942, and no mask, bias or dropout.
#define CK_TILE_FMHA_FWD_FAST_EXP2 1
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/epilogue.hpp"
#include "ck_tile/ops/fmha.hpp"

using namespace ck_tile;
using T = bf16_t;
using Waves = sequence<4, 1, 1>;
using WaveTile = sequence<32, 32, 16>;
using Shape =
    TileFmhaShape<sequence<128, 128, 32, 128, 32, 128>, Waves, WaveTile, Waves, WaveTile, true>;
using Traits = TileFmhaTraits<true, false, true, true, false, BlockAttentionBiasEnum::NO_BIAS,
                              false, false, false, false>;
using Problem = BlockFmhaPipelineProblem<T, T, T, float, float, T, uint8_t, float, T, float, T,
                                         Shape, false, ComposedAttention<0, true>,
                                         SimplifiedGenericAttentionMask<false>, false, Traits>;
using Kernel = FmhaFwdKernel<BlockFmhaPipelineQRKSVSAsync<Problem>,
                             Default2DEpilogue<Default2DEpilogueProblem<float, T, true, true>>>;

extern "C" __global__ __launch_bounds__(Kernel::kBlockSize,
                                        Kernel::kBlockPerCu) void ck_attention(Kernel::Kargs args) {
#if defined(__HIP_DEVICE_COMPILE__)
  Kernel{}(args);
#endif
}
