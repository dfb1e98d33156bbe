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
  const std::byte* const channel_bias =
      conv.results.take_channel_bias(conv.sliding.output_sizes).values;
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

}  // namespace treadle::detail::cpu::linear
