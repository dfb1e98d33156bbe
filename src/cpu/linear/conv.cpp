// Chooses how to run a convolution, by its sizes and strides alone.
#include "cpu/linear/conv.hpp"

#include <algorithm>

#include "cpu/primitives.hpp"

namespace treadle::detail::cpu::linear {
namespace {

bool is_pointwise(const Sliding& sliding) {
  return std::ranges::all_of(std::array{depth_axis, height_axis, width_axis}, [&](GridAxis axis) {
    return sliding.taps[axis] == 1 && sliding.stride[axis] == 1 && sliding.padding[axis] == 0 &&
           sliding.output_sizes[axis] == sliding.input_sizes[axis];
  });
}

/// A pointwise convolution as positions times weights, if every operand's positions form rows.
std::optional<MatmulLoops> as_matmul(const Call& call, const Convolution& conv, bool joins_images) {
  PerAxis rows = conv.sliding.output_sizes;
  const std::int64_t images = joins_images ? 1 : std::exchange(rows[image_axis], 1);
  MatmulLoops plan;
  plan.m = position_count(rows);
  plan.n = conv.group_outputs();
  plan.k = conv.group_inputs();
  plan.k_strides = {conv.sliding.input.steps[channel_axis], conv.weights.steps[channel_axis]};
  plan.batch.sizes = {images, conv.groups};
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    PerAxis steps = slot == 0 ? conv.sliding.input.steps : conv.results.steps_of(slot);
    if (slot == 1) steps[channel_axis] = conv.weights.steps[image_axis];
    const auto row_step = position_step(rows, steps);
    if (!row_step) return std::nullopt;
    plan.m_strides.push_back(*row_step);
    plan.n_strides.push_back(slot == 0 ? 0 : steps[channel_axis]);
    plan.batch.strides.push_back(
        {images > 1 ? steps[image_axis] : 0,
         conv.groups > 1 ? steps[channel_axis] * (slot == 0 ? plan.k : plan.n) : 0});
  }
  return plan;
}

/// Compares the shares of the lanes that would do useful work.
bool suits_narrow(const Convolution& conv) {
  const auto share = [&](std::int64_t used, std::int64_t spanned) {
    // A tile of one vector is bound by its loads.
    const auto vectors = static_cast<double>(ceil_div(spanned, conv.kernels.lanes));
    return static_cast<double>(used) / std::max(vectors, 1.5);
  };
  const Sliding& sliding = conv.sliding;
  const std::int64_t height = sliding.output_sizes[height_axis];
  const std::int64_t width = sliding.output_sizes[width_axis];
  const std::int64_t margin =
      (sliding.taps[width_axis] - 1) * sliding.dilation[width_axis] / sliding.stride[width_axis];
  const std::int64_t outputs = conv.group_outputs();
  const double narrow =
      0.75 * std::min(1.0, static_cast<double>(outputs) / 3) *
      share(height * width, height * width + (height - 1) * std::min(margin, width));
  return outputs < 2 * conv.kernels.lanes && narrow > share(outputs, outputs);
}

/// These have so few weights for their work that packing them once would gain nothing.
class SweptConvolution final : public Routine {
 public:
  SweptConvolution(const Convolution& conv, void (*convolve)(const Convolution&))
      : conv_(conv), convolve_(convolve) {}

  void run(const std::byte* /*packed*/) override { convolve_(conv_); }

 private:
  const Convolution& conv_;
  void (*convolve_)(const Convolution&);
};

}  // namespace

void with_routine(const Call& call, const Conv& primitive, Constants constants,
                  const UseRoutine& use) {
  const Tensor& weights = call.inputs[1];
  const Kernels kernels(compute_type(weights.dtype()));
  const Sliding sliding(call, slice_dims(weights.shape(), 2, weights.shape().size()),
                        primitive.window);
  Results results(call, kernels, image_slot_steps(call));
  const Convolution conv{
      .kernels = kernels,
      .sliding = sliding,
      .results = results,
      .weights = {data_of(weights), weights.dtype(), per_axis(weights.strides(), 0)},
      .weight_sizes = per_axis(weights.shape(), 1),
      .groups = primitive.groups};

  const bool is_depthwise = conv.group_inputs() == 1 && conv.group_outputs() == 1;
  if (!is_depthwise && is_pointwise(sliding)) {
    for (const bool joins_images : {true, false}) {
      if (const auto plan = as_matmul(call, conv, joins_images)) {
        return with_routine(call, *plan, constants, use);
      }
    }
  }
  if (constants[1] && suits_winograd(conv)) return with_winograd_routine(conv, use);
  if (!is_depthwise && !suits_narrow(conv)) return with_wide_routine(conv, constants[1], use);
  SweptConvolution routine(conv, is_depthwise ? convolve_depthwise : convolve_narrow);
  use(routine);
}

}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

void run(const Call& call, const Conv& conv) {
  linear::with_routine(call, conv, {}, [](linear::Routine& routine) { routine.run(nullptr); });
}

}  // namespace treadle::detail::cpu
