#include "cpu/conv/winograd_weights.hpp"

#include <algorithm>

#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {

WeightSpreader::WeightSpreader(const Convolution& conv, const Tiling& tiling,
                               const std::byte* packed)
    : kernels_(conv.kernels),
      tiling_(tiling),
      transforms_(winograd_kernels(tiling.side)),
      planes_(conv.sliding.taps[depth_axis]),
      inputs_(conv.group_inputs()),
      outputs_(conv.group_outputs()),
      taps_(packed_layout(kernels_, conv.depth(), outputs_, packed)),
      shared_{packed_layout(kernels_, planes_ * inputs_, outputs_, nullptr),
              WeightPoints::bytes_each(kernels_, planes_ * inputs_, outputs_)} {}

Panels WeightSpreader::taps_of(const WeightBlock& block) const {
  return taps_.from(kernels_, (block.first_input * planes_ + block.plane) * plane_taps,
                    block.first_output);
}

void WeightSpreader::spread(const WeightBlock& block, std::int64_t pair,
                            const WeightPoints& points) const {
  const Panels taps = taps_of(block);
  for (std::int64_t column = 0; column < block.outputs; column += kernels_.panel_width) {
    transforms_.spread_weights(
        {.rows = block.inputs,
         .columns = std::min(kernels_.panel_width, block.outputs - column),
         .pair = pair,
         .taps = reinterpret_cast<const float*>(taps.from(kernels_, 0, column).data),
         .taps_row_step = planes_ * plane_taps * taps.row_step,
         .tap_step = taps.row_step,
         .points = reinterpret_cast<float*>(
             const_cast<std::byte*>(points.first.from(kernels_, 0, column).data)),
         .points_row_step = points.first.row_step,
         .point_step = points.point_bytes / kernels_.item});
  }
}

void WeightSpreader::share(std::byte* memory) {
  shared_.first.data = memory;
  const std::int64_t inputs = ceil_div(256, kernels_.panel_width);
  const Boxes parts({planes_, outputs_, 1, 1, inputs_}, matrix_sizes(inputs, kernels_.panel_width));
  parallel_for(parts.count(), [&](std::int64_t task) {
    const auto [first, sizes] = parts[task];
    const WeightBlock block{first[image_axis], first[width_axis], sizes[width_axis],
                            first[channel_axis], sizes[channel_axis]};
    const WeightPoints points = shared_points_of(block);
    for (std::int64_t pair = 0; 2 * pair < tiling_.span(); ++pair) {
      spread(block, pair, {points.of(2 * pair * tiling_.span()), points.point_bytes});
    }
  });
}

std::int64_t WeightSpreader::shared_bytes() const { return tiling_.points() * shared_.point_bytes; }

WeightPoints WeightSpreader::shared_points_of(const WeightBlock& block) const {
  return {
      shared_.first.from(kernels_, block.plane * inputs_ + block.first_input, block.first_output),
      shared_.point_bytes};
}

Upcoming WeightSpreader::later_taps(const Box& box, WeightBlock block, std::int64_t point) const {
  if (block.plane + 1 < planes_) return {};
  const std::int64_t last_output = box.first[channel_axis] + box.sizes[channel_axis];
  block.plane = 0;
  block.first_output += block.outputs;
  if (block.first_output == last_output) {
    block.first_output = box.first[channel_axis];
    block.first_input += block.inputs;
  }
  if (block.first_input == inputs_) return {};
  const std::int64_t rows = ceil_div(block.inputs * planes_ * plane_taps, tiling_.points());
  return taps_of(block).from(kernels_, point * rows, 0).start(kernels_, rows, block.outputs);
}

}  // namespace treadle::detail::cpu::linear
