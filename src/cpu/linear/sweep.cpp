#include "cpu/linear/sweep.hpp"

#include <algorithm>

#include "cpu/linear/blocking.hpp"
#include "cpu/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// Sizes or an index, from groups to channels.
PerAxis in_channels(const PerAxis& groups, std::int64_t per_group) {
  return with_channels(groups, groups[channel_axis] * per_group);
}

}  // namespace

Sweep::Sweep(const Kernels& kernels, const Sliding& sliding, std::int64_t groups,
             PatchLayout layout)
    : kernels_(kernels),
      sliding_(sliding),
      layout_(layout),
      group_inputs_(sliding.input_sizes[channel_axis] / groups),
      group_outputs_(sliding.output_sizes[channel_axis] / groups),
      total_(with_channels(sliding.output_sizes, groups)),
      box_(choose_box()),
      patch_(kernels, sliding, layout, in_channels(box_, group_inputs_)),
      taps_(patch_.tap_offsets()) {}

PatchLayout Sweep::layout_for(const Kernels& kernels, const Sliding& sliding) {
  const PerAxis& sizes = sliding.output_sizes;
  const bool has_tiny_planes = sizes[height_axis] * sizes[width_axis] < kernels.lanes;
  const bool fills_lanes = 2 * sizes[channel_axis] >= kernels.lanes;
  return fills_lanes && (sliding.is_channels_last() || has_tiny_planes)
             ? PatchLayout::channel_vectors
             : PatchLayout::row_vectors;
}

PerAxis Sweep::choose_box() const {
  const auto bytes = [&](const PerAxis& box) {
    return Patch(kernels_, sliding_, layout_, in_channels(box, group_inputs_)).bytes() +
           position_count(box) * box[channel_axis] * group_outputs_ * kernels_.item;
  };
  // Channels that lie side by side are taken several cache lines at a time, and margins then make
  // up too much of a small patch.
  const bool has_lanes = layout_ == PatchLayout::channel_vectors;
  const bool is_interleaved = has_lanes || sliding_.is_channels_last();
  const std::int64_t least_groups = has_lanes        ? 64
                                    : is_interleaved ? ceil_div(32, group_inputs_)
                                                     : 1;
  const std::int64_t all_bytes = bytes(total_);
  const double multiply_adds = static_cast<double>(position_count(total_) * total_[channel_axis]) *
                               static_cast<double>(group_inputs_ * group_outputs_) *
                               static_cast<double>(sliding_.tap_count());
  const std::int64_t threads = threads_for(static_cast<double>(all_bytes) / 16 +
                                           multiply_adds / static_cast<double>(2 * kernels_.lanes));
  const std::int64_t limit = std::min(level2_cache_bytes() / (is_interleaved ? 2 : 4),
                                      threads > 1 ? all_bytes / (2 * threads) : all_bytes);
  PerAxis box = shrink_to_fit(total_, {1, least_groups, 1, 4, 64},
                              [&](const PerAxis& sizes) { return bytes(sizes) <= limit; });
  if (has_lanes) {
    box[channel_axis] = std::min(total_[channel_axis], round_up(box[channel_axis], 16));
  }
  return box;
}

void Sweep::run(const Results& results, std::uint64_t padding,
                const std::function<void(const Run&)>& compute) const {
  const Boxes boxes(total_, box_);
  parallel_for(boxes.count(),
               [&](std::int64_t task) { run_box(boxes[task], results, padding, compute); });
}

void Sweep::run_box(const Box& box, const Results& results, std::uint64_t padding,
                    const std::function<void(const Run&)>& compute) const {
  const bool has_lanes = layout_ == PatchLayout::channel_vectors;
  const std::int64_t lanes = kernels_.lanes;
  const PerAxis& source_steps = patch_.steps();
  const PerAxis sizes = in_channels(box.sizes, group_outputs_);
  const std::int64_t row = source_steps[height_axis];
  const std::int64_t run_length = round_up(
      has_lanes ? sizes[channel_axis] : (sizes[height_axis] - 1) * row + sizes[width_axis], lanes);

  PerAxis steps{};
  if (has_lanes) {
    steps = {0, 1, 0, run_length * sizes[width_axis], run_length};
    steps[depth_axis] = steps[height_axis] * sizes[height_axis];
    steps[image_axis] = steps[depth_axis] * sizes[depth_axis];
  } else {
    steps = {0, run_length * sizes[depth_axis], run_length, row, 1};
    steps[image_axis] = steps[channel_axis] * sizes[channel_axis];
  }
  const Scratch memory(patch_.bytes() + steps[image_axis] * sizes[image_axis] * kernels_.item);
  std::byte* const source = memory.as<std::byte>();
  std::byte* values = source + patch_.bytes();
  const PerSlot offsets = results.offsets_of(in_channels(box.first, group_outputs_));
  if (has_lanes && run_length == sizes[channel_axis] && results.out_steps()[channel_axis] == 1 &&
      results.place_in_output(offsets) != nullptr) {
    values = results.place_in_output(offsets);
    steps = results.out_steps();
  }

  patch_.fill({in_channels(box.first, group_inputs_), in_channels(box.sizes, group_inputs_)},
              padding, source);
  Run run{.box = box,
          .fold = {.positions = has_lanes ? sizes[width_axis] : run_length / lanes,
                   .vectors = has_lanes ? run_length / lanes : 1,
                   .source_step = has_lanes ? source_steps[width_axis] : lanes,
                   .taps = taps_.data(),
                   .tap_count = sliding_.tap_count(),
                   .out_step = has_lanes ? steps[width_axis] : lanes},
          .source_channel_step = source_steps[channel_axis],
          .out_channel_step = steps[channel_axis]};
  run.box.sizes[image_axis] = run.box.sizes[depth_axis] = 1;
  if (has_lanes) run.box.sizes[height_axis] = 1;
  const Boxes runs(box.sizes, run.box.sizes);
  for (std::int64_t number = 0; number < runs.count(); ++number) {
    const PerAxis index = runs[number].first;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      run.box.first[axis] = box.first[axis] + index[axis];
    }
    run.fold.source = source + offset_of(index, source_steps) * kernels_.item;
    run.fold.out = values + offset_of(index, steps) * kernels_.item;
    compute(run);
  }
  results.store(offsets, sizes, values, steps);
}

}  // namespace treadle::detail::cpu::linear
