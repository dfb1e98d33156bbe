// Chooses how to run a convolution, by its sizes and strides alone.
#include "cpu/conv/conv.hpp"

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
  // With full lanes the narrow kernel has this share of the wide one's speed, once each load of the
  // image serves this many filters.
  constexpr double narrow_speed = 0.75;
  constexpr double filters_to_hide_loads = 3;
  const double narrow =
      narrow_speed * std::min(1.0, static_cast<double>(outputs) / filters_to_hide_loads) *
      share(height * width, height * width + (height - 1) * std::min(margin, width));
  // It makes planes, and transposing those takes about as long again.
  const bool transposes = outputs > 1 && conv.results.out_steps()[channel_axis] == 1;
  return outputs < 2 * conv.kernels.lanes &&
         narrow / (transposes ? 2 : 1) > share(outputs, outputs);
}

class ConvolutionRoutine final : public Routine {
 public:
  ConvolutionRoutine(const Call& call, const Conv& primitive, Constants constants)
      : weights_(call.inputs[1]),
        kernels_(compute_type(weights_.dtype())),
        sliding_(call, slice_dims(weights_.shape(), 2, weights_.shape().size()), primitive.window),
        results_(call, kernels_, image_slot_steps(call)),
        conv_{.kernels = kernels_,
              .sliding = sliding_,
              .results = results_,
              .weights = {data_of(weights_), weights_.dtype(), per_axis(weights_.strides(), 0)},
              .weight_sizes = per_axis(weights_.shape(), 1),
              .groups = primitive.groups},
        product_(choose_product(call, constants)) {}

  std::optional<Packing> packing() const override {
    return product_ ? product_->packing() : std::nullopt;
  }
  void pack(std::byte* memory) const override { product_->pack(memory); }

  void run(const std::byte* packed) override {
    product_ ? product_->run(packed) : convolve_narrow(conv_);
  }

 private:
  bool is_depthwise() const { return conv_.group_inputs() == 1 && conv_.group_outputs() == 1; }

  std::unique_ptr<Routine> choose_product(const Call& call, Constants constants) const {
    if (is_depthwise()) return make_depthwise_routine(conv_, constants[1]);
    if (is_pointwise(sliding_)) {
      for (const bool joins_images : {true, false}) {
        if (const auto plan = as_matmul(call, conv_, joins_images)) {
          return make_routine(call, *plan, constants);
        }
      }
    }
    if (suits_winograd(conv_)) return make_winograd_routine(conv_, constants[1]);
    // Constant weights take Winograd's order, so that one packed copy serves images of every size.
    return suits_narrow(conv_) ? nullptr : make_wide_routine(conv_, constants[1], constants[1]);
  }

  const Tensor& weights_;
  Kernels kernels_;
  Sliding sliding_;
  Results results_;
  Convolution conv_;
  /// Null for narrow ones. They have too few weights for packing to gain anything,
  /// so they never keep their routine.
  std::unique_ptr<Routine> product_;
};

}  // namespace

std::unique_ptr<Routine> make_routine(const Call& call, const Conv& primitive,
                                      Constants constants) {
  return std::make_unique<ConvolutionRoutine>(call, primitive, constants);
}

}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

void run(const Call& call, const Conv& conv) {
  linear::ConvolutionRoutine(call, conv, {}).run(nullptr);
}

}  // namespace treadle::detail::cpu
