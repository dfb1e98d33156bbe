#include "cpu/linear/patch.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/operands.hpp"

namespace treadle::detail::cpu::linear {
namespace {

PerAxis spatial(const Dims& values, std::int64_t missing) {
  PerAxis all{missing, missing, missing, missing, missing};
  std::copy_backward(values.begin(), values.end(), all.end());
  return all;
}

}  // namespace

Sliding::Sliding(const Call& call, const Dims& kernel, const Window& window)
    : input{data_of(call.inputs[0]), call.inputs[0].dtype(), per_axis(call.inputs[0].strides(), 0)},
      input_sizes(per_axis(call.inputs[0].shape(), 1)),
      output_sizes(per_axis(call.out.shape(), 1)),
      taps(spatial(kernel, 1)),
      stride(spatial(window.stride, 1)),
      padding(spatial(window.padding, 0)),
      dilation(spatial(window.dilation, 1)) {}

bool Sliding::is_channels_last() const {
  const auto order = memory_order(input_sizes, input.steps);
  return !order.empty() && order.back() == channel_axis;
}

void Sliding::list_window(const PerAxis& output, std::int64_t outside,
                          std::int64_t* offsets) const {
  visit_rows(output, [&](std::optional<std::int64_t> row) {
    for (std::int64_t x = 0; x < taps[width_axis]; ++x) {
      const auto column = place_of(output, width_axis, x);
      *offsets++ = row && column ? *row + *column * input.steps[width_axis] : outside;
    }
  });
}

Patch::Axis Patch::plan_axis(std::size_t axis, std::int64_t outputs, bool needs_phases) const {
  const std::int64_t taps = sliding_.taps[axis];
  const std::int64_t stride = sliding_.stride[axis];
  const std::int64_t dilation = sliding_.dilation[axis];
  const Axis range{1, (outputs - 1) * stride + (taps - 1) * dilation + 1, 1, dilation};
  const std::int64_t common = std::gcd(stride, dilation);
  const std::int64_t phases = std::min(taps, stride / common);
  const Axis shared{phases, outputs + (taps - 1) / phases * (dilation / common), stride,
                    dilation / common};
  const Axis one_for_each_tap{taps, outputs, stride, 0};
  // Rows are computed right through their margins, so a wide margin costs more than its copy.
  const bool is_too_wide = needs_phases && axis == width_axis && shared.length > 2 * outputs;
  const Axis& phased =
      is_too_wide || taps * outputs < shared.phases * shared.length ? one_for_each_tap : shared;
  return needs_phases || phased.phases * phased.length < range.length ? phased : range;
}

Patch::Patch(const Kernels& kernels, const Sliding& sliding, PatchLayout layout,
             const PerAxis& sizes)
    : kernels_(kernels), sliding_(sliding), sizes_(sizes) {
  const bool has_planes = layout == PatchLayout::planes || layout == PatchLayout::row_vectors;
  const std::int64_t line = 64 / kernels.item;
  std::int64_t count = 1;
  if (!has_planes) {
    element_steps_[channel_axis] = 1;
    count = sizes[channel_axis];
    if (layout == PatchLayout::channel_vectors) count = round_up(count, kernels.lanes);
    // An odd number of cache lines keeps neighbouring positions in different sets.
    if (count % (8 * line) == 0) count += line;
  }
  for (const GridAxis axis : {width_axis, height_axis, depth_axis}) {
    axes_[axis] =
        plan_axis(axis, sizes[axis], layout == PatchLayout::row_vectors && axis != depth_axis);
    element_steps_[axis] = count;
    count *= axes_[axis].length;
  }
  for (const GridAxis axis : {width_axis, height_axis, depth_axis}) {
    axes_[axis].phase_step = count;
    count *= axes_[axis].phases;
  }
  element_steps_[image_axis] = count;
  count *= sizes[image_axis];
  if (has_planes) {
    element_steps_[channel_axis] = count % (2 * line) == 0 ? count + line : count;
    count = element_steps_[channel_axis] * sizes[channel_axis];
  }
  bytes_ = round_up((count + kernels.lanes) * kernels.item, 64);
  steps_ = element_steps_;
  for (const GridAxis axis : {width_axis, height_axis, depth_axis}) {
    steps_[axis] *= sliding.stride[axis] / axes_[axis].input_step;
  }
}

std::vector<std::int64_t> Patch::tap_offsets() const {
  const auto along = [&](GridAxis axis, std::int64_t tap) {
    const Axis& plan = axes_[axis];
    return tap % plan.phases * plan.phase_step +
           tap / plan.phases * plan.shift * element_steps_[axis];
  };
  std::vector<std::int64_t> offsets;
  offsets.reserve(static_cast<std::size_t>(sliding_.tap_count()));
  for (std::int64_t z = 0; z < sliding_.taps[depth_axis]; ++z) {
    for (std::int64_t y = 0; y < sliding_.taps[height_axis]; ++y) {
      for (std::int64_t x = 0; x < sliding_.taps[width_axis]; ++x) {
        offsets.push_back(along(depth_axis, z) + along(height_axis, y) + along(width_axis, x));
      }
    }
  }
  return offsets;
}

Patch::Span Patch::span_of(const Box& box, std::size_t axis, std::int64_t phase) const {
  const std::int64_t step = axes_[axis].input_step;
  const std::int64_t start = box.first[axis] * sliding_.stride[axis] - sliding_.padding[axis] +
                             phase * sliding_.dilation[axis];
  const auto steps_to = [&](std::int64_t end) {
    return std::min(ceil_div(std::max<std::int64_t>(end - start, 0), step), axes_[axis].length);
  };
  return {start, steps_to(0), steps_to(sliding_.input_sizes[axis])};
}

void Patch::fill(const Box& box, std::uint64_t padding, std::byte* memory) const {
  // Spare lanes are never stored, but stale denormal numbers in them would be slow.
  bool has_gaps = box.sizes[channel_axis] != sizes_[channel_axis] ||
                  (element_steps_[channel_axis] == 1 && sizes_[channel_axis] % kernels_.lanes != 0);
  for (const GridAxis axis : {depth_axis, height_axis, width_axis}) {
    has_gaps = has_gaps || span_of(box, axis, 0).first > 0 ||
               span_of(box, axis, axes_[axis].phases - 1).last < axes_[axis].length;
  }
  const std::int64_t skipped = has_gaps ? 0 : std::max<std::int64_t>(bytes_ - 192, 0);
  fill_with(kernels_, padding, memory + skipped, bytes_ - skipped);

  const Boxes phases(
      {1, 1, axes_[depth_axis].phases, axes_[height_axis].phases, axes_[width_axis].phases},
      {1, 1, 1, 1, 1});
  for (std::int64_t number = 0; number < phases.count(); ++number) {
    const PerAxis phase = phases[number].first;
    Box part = box;
    PerAxis steps = sliding_.input.steps;
    std::int64_t offset = 0;
    for (const GridAxis axis : {depth_axis, height_axis, width_axis}) {
      const Span span = span_of(box, axis, phase[axis]);
      part.first[axis] = span.start + span.first * axes_[axis].input_step;
      part.sizes[axis] = span.last - span.first;
      steps[axis] *= axes_[axis].input_step;
      offset += phase[axis] * axes_[axis].phase_step + span.first * element_steps_[axis];
    }
    if (position_count(part.sizes) == 0) continue;
    copy_grid(kernels_, {sliding_.input.from(part.first).data, sliding_.input.dtype, steps},
              part.sizes, memory + offset * kernels_.item, element_steps_);
  }
}

}  // namespace treadle::detail::cpu::linear
