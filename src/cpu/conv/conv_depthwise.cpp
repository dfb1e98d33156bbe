// Depthwise convolution. The lanes hold channels if those come last, and otherwise neighbouring
// positions.
#include <algorithm>
#include <optional>

#include "cpu/conv/conv.hpp"
#include "cpu/linear/sweep.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

class DepthwiseConvolution final : public Routine {
 public:
  DepthwiseConvolution(const Convolution& conv, bool has_constant_weights)
      : conv_(conv),
        kernels_(conv.kernels),
        has_constant_weights_(has_constant_weights),
        layout_(Sweep::layout_for(kernels_, conv.sliding)),
        channels_(round_up(conv.groups, kernels_.lanes)) {
    if (!has_lanes() || !suits_depthwise_rows(conv)) {
      sweep_.emplace(kernels_, conv.sliding, conv.groups, layout_);
    }
    channel_bias_ = conv.results.take_channel_bias(conv.sliding.output_sizes, !sweep_);
  }

  /// Only with channels in the lanes does the copy have to transpose.
  std::optional<Packing> packing() const override {
    if (!has_constant_weights_ || !has_lanes() || conv_.weights.dtype != kernels_.type) {
      return std::nullopt;
    }
    return Packing{1, weight_bytes(), conv_.packed_form(PackedForm::depthwise)};
  }

  void pack(std::byte* memory) const override {
    std::fill_n(memory, weight_bytes(), std::byte{0});
    conv_.copy_weights(memory, channel_step(), 0, has_lanes() ? channels_ : 1);
  }

  void run(const std::byte* packed) override {
    const std::int64_t item = kernels_.item;
    std::optional<Scratch> packed_now;
    if (packed == nullptr) {
      pack(packed_now.emplace(weight_bytes()).as<std::byte>());
      packed = packed_now->as<std::byte>();
    }
    if (!sweep_) return convolve_depthwise_rows(conv_, packed, channels_, channel_bias_);
    // The bias is read in whole vectors too.
    std::optional<Scratch> padded_bias;
    const std::byte* bias = channel_bias_.values;
    if (bias != nullptr && channels_ > conv_.groups) {
      auto* const memory = padded_bias.emplace(channels_ * item).as<std::byte>();
      std::fill(std::copy_n(bias, conv_.groups * item, memory), memory + channels_ * item,
                std::byte{0});
      bias = memory;
    }
    sweep_->run(conv_.results, 0, [&](const Run& run) {
      Fold fold = run.fold;
      fold.kind = has_lanes() ? Fold::Kind::weigh_lanes : Fold::Kind::weigh_taps;
      fold.weight_step = channels_;
      for (std::int64_t group = 0; group < (has_lanes() ? 1 : run.box.sizes[channel_axis]);
           ++group) {
        const std::int64_t channel = run.box.first[channel_axis] + group;
        run.move_to_group(kernels_, group, fold);
        fold.weights = packed + channel * channel_step() * item;
        fold.bias = bias != nullptr ? bias + channel * item : nullptr;
        kernels_.fold(fold);
      }
    });
  }

 private:
  bool has_lanes() const { return layout_ == PatchLayout::channel_vectors; }
  std::int64_t channel_step() const { return has_lanes() ? 1 : conv_.sliding.tap_count(); }
  std::int64_t weight_bytes() const {
    return conv_.sliding.tap_count() * channels_ * kernels_.item;
  }

  const Convolution& conv_;
  const Kernels& kernels_;
  bool has_constant_weights_;
  ChannelBias channel_bias_;
  PatchLayout layout_;
  /// In whole vectors.
  std::int64_t channels_;
  /// Absent if it goes by rows.
  std::optional<Sweep> sweep_;
};

}  // namespace

std::unique_ptr<Routine> make_depthwise_routine(const Convolution& conv,
                                                bool has_constant_weights) {
  return std::make_unique<DepthwiseConvolution>(conv, has_constant_weights);
}

}  // namespace treadle::detail::cpu::linear
