// A convolution packs the inputs that its vectors do not fit. Then each phase is one launch, and
// one more if it is split.
#include <cstddef>

#include "conv/planner/arguments.hpp"
#include "index_space.hpp"
#include "ops.hpp"
#include "planner.hpp"
#include "queue.hpp"
#include "splits.hpp"

namespace tw::host {
namespace {

using expression::multiply;

class ConvPlan {
 public:
  ConvPlan(const Kernel& kernel, const tw_conv& c)
      : kernel_(kernel),
        conv_(c),
        problem_(c),
        for_weights_(problem_.direction == Direction::backward_weight),
        facts_(facts_of(c, problem_)),
        schedule_(schedule_of<ConvSchedule>(kernel, &facts_)),
        padded_channels_(
            is_depthwise() ? 1 : round_up(facts_.channels, uses_tma() ? 64 : schedule_.vector)) {
    limits_.limit_length(kernel, kConvFinish,
                         for_weights_ ? facts_.pixels : multiply(facts_.taps, facts_.channels));
    if (schedule_.splits > 1 && separates_splits()) {
      limits_.limit_partials(set_bytes(),
                             {problem_.x.tensor(), problem_.w.tensor(), problem_.y.tensor()});
    }
    limits_.impose(kernel, facts_, schedule_);
  }

  Verdict verdict() const {
    return limits_.verdict(kernel_, &facts_, schedule_, workspace_bytes(), partial_bytes(),
                           separates_splits());
  }

  void enqueue(void* workspace, void* stream) const {
    const Tensor result = problem_.result().tensor();
    if (result.empty()) return;
    const Tensor inputs[] = {problem_.gathered().tensor(),
                             problem_.dense().tensor(),
                             {"bias",
                              conv_.bias,
                              result.dtype,
                              1,
                              {conv_.bias ? facts_.groups * facts_.features : 0},
                              {1}}};
    inputs[2].validate();
    char* next = static_cast<char*>(workspace);
    const Region scratch{next, next + workspace_bytes()};
    Regions regions = check_buffers(inputs, 3, result, scratch);
    epilogue_inputs(conv_, problem_).check_buffers(scratch, regions);
    Queue queue(kernel_, stream);
    queue.regions = regions;

    const ConvView gathered =
        schedule_.pack_gathered ? pack(queue, problem_.gathered(), next) : problem_.gathered();
    const ConvView dense =
        schedule_.pack_dense ? pack(queue, problem_.dense(), next) : problem_.dense();
    for (int64_t number = 0; number < facts_.phases; ++number) {
      ConvPhase phase{conv_, problem_, facts_, schedule_, gathered, dense, padded_channels_, {}};
      int64_t rest = number;
      for (int d = 0; d < 3; rest /= problem_.phases(d++)) {
        phase.axes[d] = problem_.phase(d, rest % problem_.phases(d));
      }
      run_phase(queue, phase, next);
    }
  }

 private:
  bool is_depthwise() const { return schedule_.lanes > 0; }
  bool uses_tma() const { return schedule_.box_lines_a > 0; }

  // Some kernels leave even an unsplit filter's gradient to the second pass.
  bool is_split() const {
    return schedule_.splits > 1 || (for_weights_ && (is_depthwise() || uses_tma()));
  }

  bool separates_splits() const {
    return !kernel_.uses_atomics || !allows_any_order(conv_.problem);
  }

  // Atomic adds go straight to the result, unless that rounds partial sums without consent.
  int64_t partial_sets() const {
    if (!is_split()) return 0;
    if (separates_splits()) return schedule_.splits;
    return conv_.problem.out_dtype != TW_F32 && conv_.problem.allow_atomics != TW_ROUNDING_ATOMICS;
  }

  int64_t rows() const { return for_weights_ ? facts_.features : facts_.pixels; }

  int64_t partial_pitch() const {
    return for_weights_ ? multiply(facts_.taps, padded_channels_) : round_up(facts_.features, 8);
  }

  int64_t set_bytes() const {
    return multiply(multiply(facts_.groups * rows(), partial_pitch()), 4);
  }

  int64_t partial_bytes() const { return multiply(set_bytes(), partial_sets()); }

  // The tensor as it is packed: a depthwise kernel's vectors run across the groups.
  ConvView turned(const ConvView& view) const {
    return is_depthwise() ? view.across_groups() : view;
  }

  int64_t packed_bytes(const ConvView& view) const {
    const ConvView packed = turned(view).packed_at(nullptr, schedule_.vector);
    return round_up(packed.groups * packed.group_stride * size_of(view.dtype), 128);
  }

  size_t workspace_bytes() const {
    if (facts_.result_elements == 0) return 0;
    return expression::add(partial_bytes(),
                           (schedule_.pack_gathered ? packed_bytes(problem_.gathered()) : 0) +
                               (schedule_.pack_dense ? packed_bytes(problem_.dense()) : 0));
  }

  ConvView pack(Queue& queue, const ConvView& given, char*& buffer) const {
    const Kernel& helper = helper_of(kernel_, kConvRepack);
    const ConvView view = turned(given), packed = view.packed_at(buffer, schedule_.vector);
    buffer += packed_bytes(given);
    const Stride lines[] = {{view.spatial[0], view.spatial_strides[0], 0},
                            {view.spatial[1], view.spatial_strides[1], 0},
                            {view.spatial[2], view.spatial_strides[2], 0},
                            {view.outer, view.outer_stride, 0},
                            {view.groups, view.group_stride, 0}};
    const int64_t vectors = ceil_div(view.channels, schedule_.vector);
    ConvPackArgs args{0,
                      view.data,
                      packed.data,
                      view.channel_stride,
                      u64(view.channels),
                      divisor_of(vectors),
                      space_of(lines, 5)};
    queue.launch(helper, ceil_div<int64_t>(round_up(args.lines.size, 16) * vectors, helper.threads),
                 args);
    return turned(packed);
  }

  void run_phase(Queue& queue, const ConvPhase& phase, void* partials) const {
    ConvArgs args = phase.arguments();
    args.partial_pitch = partial_pitch();
    args.separate_splits = separates_splits();
    // A phase that no tap reaches has only the epilogue to do.
    const bool split = is_split() && args.taps.size > 0;
    args.splits = split ? schedule_.splits : 1;
    if (uses_tma()) args.splits = smaller<int64_t>(args.splits, phase.tma_k_tiles(args));
    args.partials = split && partial_sets() ? partials : nullptr;
    if (kernel_.uses_atomics && args.partials) {
      queue.zero(partials, partial_bytes());
    } else if (kernel_.uses_atomics && split && conv_.beta != 1) {
      ConvArgs start = args;
      start.alpha = 1;
      finish(queue, start);
    }
    const int64_t blocks =
        ceil_div(rows_of(args), schedule_.block_rows) * schedule_.blocks * args.splits;
    if (uses_tma()) {
      ConvTmaArgs gathering = phase.tma_arguments(args, queue.backend());
      const int64_t resident = queue.backend().compute_units() * schedule_.resident_blocks;
      launch(queue, kernel_, smaller(blocks, resident - resident % schedule_.cluster), gathering);
    } else if (schedule_.tile_width) {
      ConvPatchArgs patches = phase.patch_arguments(args);
      launch(queue, kernel_, blocks, patches);
    } else {
      launch(queue, kernel_, blocks, args);
    }
    if (args.partials) finish(queue, args);
  }

  int64_t rows_of(const ConvArgs& args) const {
    return for_weights_ ? args.features : args.pixels.size;
  }

  void finish(Queue& queue, ConvArgs args) const {
    args.splits = smaller<int64_t>(args.splits, partial_sets());
    const Kernel& helper = helper_of(kernel_, kConvFinish);
    const int64_t vector = schedule_of<ConvSchedule>(helper, &facts_).vector;
    const int64_t outputs = args.groups * rows_of(args) * args.partial_pitch / vector;
    // Threads share an output while there are splits for them, and few outputs.
    for (args.lanes = 1;
         args.lanes < 32 && args.lanes * 4 < args.splits && outputs * args.lanes < 1 << 17;) {
      args.lanes *= 2;
    }
    args.result_takes_vectors = problem_.result().alignment() >= vector;
    launch(queue, helper, ceil_div<int64_t>(outputs, helper.threads / args.lanes), args);
  }

  // The axes are those of ConvView::tensor. A depthwise kernel's columns are the groups.
  template <class Args>
  void launch(Queue& queue, const Kernel& kernel, int64_t blocks, Args& args) const {
    if (!family_of(kernel_).epilogue) return queue.launch(kernel, blocks, args);
    const bool across_groups = is_depthwise() && &kernel == &kernel_;
    const KernelAxes axes{{3, 4, 5, 1}, across_groups ? 0 : 2, across_groups ? -1 : 0};
    WithEpilogue<Args> extended{args, epilogue_inputs(conv_, problem_).arguments(axes)};
    queue.launch(kernel, blocks, extended);
  }

  const Kernel& kernel_;
  const tw_conv& conv_;
  ConvProblem problem_;
  bool for_weights_;
  ConvFacts facts_;
  ConvSchedule schedule_;
  int64_t padded_channels_;
  SplitLimits limits_;
};

std::vector<Input> conv_inputs(const tw_problem& problem) {
  const ConvProblem p(as_conv(problem));
  std::vector<Input> inputs{{offsetof(tw_conv, x), p.x.tensor().region()},
                            {offsetof(tw_conv, w), p.w.tensor().region()},
                            {offsetof(tw_conv, y), p.y.tensor().region()}};
  inputs.erase(inputs.begin() + (&p.result() == &p.x ? 0 : &p.result() == &p.w ? 1 : 2));
  for (const Input& input : epilogue_inputs(as_conv(problem), p).streamed())
    inputs.push_back(input);
  return inputs;
}

constexpr Planner planner_named(const char* op) {
  return {op,
          sizeof(tw_conv),
          validate_conv,
          has_conv_layout,
          kConvVariants,
          describe_conv,
          conv_inputs,
          [](const Kernel& kernel, const tw_problem& problem) {
            return ConvPlan(kernel, as_conv(problem)).verdict();
          },
          [](const Kernel& kernel, const tw_problem& problem, void* workspace, void* stream) {
            ConvPlan(kernel, as_conv(problem)).enqueue(workspace, stream);
          }};
}

}  // namespace

const Planner kConvFwdPlanner = planner_named("conv_fwd");
const Planner kConvBwdDataPlanner = planner_named("conv_bwd_data");
const Planner kConvBwdWeightPlanner = planner_named("conv_bwd_weight");

}  // namespace tw::host
