// The ways to run a convolution, which conv.cpp chooses among.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/linear/patch.hpp"
#include "cpu/linear/results.hpp"
#include "cpu/linear/routine.hpp"

namespace treadle::detail::cpu::linear {

/// The first number of a Packing's form. A matmul's is 0 or 1.
enum class PackedForm : std::uint8_t { taps_inside = 2, channels_inside, depthwise };

struct Convolution {
  const Kernels& kernels;
  const Sliding& sliding;
  Results& results;
  /// With the output channels on the image axis.
  Grid weights;
  PerAxis weight_sizes;
  std::int64_t groups;

  std::int64_t group_inputs() const { return weight_sizes[channel_axis]; }
  std::int64_t group_outputs() const { return weight_sizes[image_axis] / groups; }
  /// The products in each output's sum.
  std::int64_t depth() const { return group_inputs() * sliding.tap_count(); }

  std::vector<std::int64_t> packed_form(PackedForm kind) const {
    std::vector<std::int64_t> form{static_cast<std::int64_t>(kind), groups};
    form.insert(form.end(), weight_sizes.begin(), weight_sizes.end());
    form.insert(form.end(), weights.steps.begin(), weights.steps.end());
    return form;
  }

  /// Copies the weights in the compute type, with these steps between their channels and taps.
  void copy_weights(std::byte* to, std::int64_t output_step, std::int64_t input_step,
                    std::int64_t tap_step) const {
    const std::int64_t row_step = tap_step * weight_sizes[width_axis];
    copy_grid(kernels, weights, weight_sizes, to,
              {output_step, input_step, row_step * weight_sizes[height_axis], row_step, tap_step});
  }
};

/// With the output channels of a group in the lanes. Each group's packed weights are a matrix with
/// a column for each of those. With `keeps_taps_together`, its rows are in the weights' own order.
std::unique_ptr<Routine> make_wide_routine(const Convolution& conv, bool has_constant_weights,
                                           bool keeps_taps_together = false);
/// For 3 by 3 weights, with 16 or even 9 multiplications in place of each 36.
bool suits_winograd(const Convolution& conv);
std::unique_ptr<Routine> make_winograd_routine(const Convolution& conv, bool has_constant_weights);
/// With neighbouring positions in the lanes, for groups that have few output channels.
void convolve_narrow(const Convolution& conv);
/// For groups of one input and one output channel.
std::unique_ptr<Routine> make_depthwise_routine(const Convolution& conv, bool has_constant_weights);
/// A faster form of it, for common windows on float32 images whose channels come last.
bool suits_depthwise_rows(const Convolution& conv);
/// `weights` has each tap's channels side by side.
void convolve_depthwise_rows(const Convolution& conv, const std::byte* weights,
                             std::int64_t tap_step, const ChannelBias& bias);

}  // namespace treadle::detail::cpu::linear
