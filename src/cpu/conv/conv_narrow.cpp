// Convolutions whose groups are too narrow to fill a vector with output channels.
#include <algorithm>
#include <vector>

#include "cpu/conv/conv.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/linear/sweep.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {

// The weights are the left operand. The right one is the patch itself: its row for one channel and
// one tap is that channel's plane, shifted by the tap.
void convolve_narrow(const Convolution& conv) {
  const Kernels& kernels = conv.kernels;
  const std::int64_t item = kernels.item;
  const std::byte* const channel_bias = conv.results.take_channel_bias(conv.sliding.output_sizes);
  const std::int64_t outputs = conv.group_outputs();
  const std::int64_t depth = conv.depth();
  const Scratch weights(conv.groups * outputs * depth * item);
  conv.copy_weights(weights.as<std::byte>(), depth, conv.sliding.tap_count(), 1);

  const Sweep sweep(kernels, conv.sliding, conv.groups, PatchLayout::row_vectors);
  std::vector<std::int64_t> shifts;
  for (std::int64_t channel = 0; channel < conv.group_inputs(); ++channel) {
    for (const std::int64_t tap : sweep.taps()) {
      shifts.push_back(channel * sweep.patch().steps()[channel_axis] + tap);
    }
  }
  const std::int64_t block = block_depth(depth);
  StepTable row_table;
  StepTable depth_table;
  const Product common{.rows = outputs,
                       .left_rows = row_table.of(depth, outputs),
                       .left_depths = depth_table.of(1, block),
                       .right_panel_step = kernels.panel_width};

  sweep.run(conv.results, 0, [&](const Run& run) {
    Product product = common;
    product.columns = run.fold.positions * kernels.lanes;
    product.out_row_step = run.out_channel_step;
    for (std::int64_t group = 0; group < run.box.sizes[channel_axis]; ++group) {
      const std::int64_t channel = (run.box.first[channel_axis] + group) * outputs;
      product.right = run.source_of(kernels, group * conv.group_inputs());
      product.out = run.out_of(kernels, group * outputs);
      product.addend = {channel_bias != nullptr ? channel_bias + channel * item : nullptr, 1, 0};
      for (std::int64_t k = 0; k < depth; k += block) {
        product.depth = std::min(block, depth - k);
        product.left = weights.as<std::byte>() + (channel * depth + k) * item;
        product.right_depths = shifts.data() + k;
        kernels.multiply(product);
        product.addend = {product.out, product.out_row_step, 1};
      }
    }
  });
}

void convolve_depthwise(const Convolution& conv) {
  const Kernels& kernels = conv.kernels;
  const std::int64_t item = kernels.item;
  const std::byte* const channel_bias = conv.results.take_channel_bias(conv.sliding.output_sizes);
  const PatchLayout layout = Sweep::layout_for(kernels, conv.sliding);
  const bool has_lanes = layout == PatchLayout::channel_vectors;
  const std::int64_t taps = conv.sliding.tap_count();
  const std::int64_t channels = round_up(conv.groups, kernels.lanes);

  // The bias follows the weights, and both are padded to whole vectors.
  const Scratch packed((taps + 1) * channels * item);
  std::byte* const weights = packed.as<std::byte>();
  std::byte* const bias = weights + taps * channels * item;
  std::fill_n(weights, (taps + 1) * channels * item, std::byte{0});
  const std::int64_t channel_step = has_lanes ? 1 : taps;
  conv.copy_weights(weights, channel_step, 0, has_lanes ? channels : 1);
  if (channel_bias != nullptr) std::copy_n(channel_bias, conv.groups * item, bias);

  Sweep(kernels, conv.sliding, conv.groups, layout).run(conv.results, 0, [&](const Run& run) {
    Fold fold = run.fold;
    fold.kind = has_lanes ? Fold::Kind::weigh_lanes : Fold::Kind::weigh_taps;
    fold.weight_step = channels;
    for (std::int64_t group = 0; group < (has_lanes ? 1 : run.box.sizes[channel_axis]); ++group) {
      const std::int64_t channel = run.box.first[channel_axis] + group;
      run.move_to_group(kernels, group, fold);
      fold.weights = weights + channel * channel_step * item;
      fold.bias = channel_bias != nullptr ? bias + channel * item : nullptr;
      kernels.fold(fold);
    }
  });
}

}  // namespace treadle::detail::cpu::linear
