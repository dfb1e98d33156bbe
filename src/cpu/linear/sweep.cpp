#include "cpu/linear/sweep.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/linear/blocking.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// Sizes or an index, from groups to channels.
PerAxis in_channels(const PerAxis& groups, std::int64_t per_group) {
  return with_channels(groups, groups[channel_axis] * per_group);
}

/// Shrinks `sizes` until it `fits`: the first axis first, and none below `least`.
template <class Fits>
PerAxis shrink_to_fit(PerAxis sizes, const PerAxis& least, const Fits& fits) {
  for (std::size_t axis = 0; axis < sizes.size() && !fits(sizes); ++axis) {
    const std::int64_t whole = sizes[axis];
    std::int64_t small = std::min(least[axis], whole);
    for (std::int64_t large = whole; large - small > 1;) {
      sizes[axis] = (small + large) / 2;
      (fits(sizes) ? small : large) = sizes[axis];
    }
    sizes[axis] = even_part(whole, small);
  }
  return sizes;
}

}  // namespace

void Run::move_to_group(const Kernels& kernels, std::int64_t group, Fold& moved) const {
  moved.source = source_of(kernels, group);
  moved.out = out_of(kernels, group);
  for (std::size_t i = 0; i < fold.lookaheads.size(); ++i) {
    if (fold.lookaheads[i].bytes > 0) {
      moved.lookaheads[i].data = fold.lookaheads[i].data + group * lookahead_channel_bytes[i];
    }
  }
}

Sweep::Sweep(const Kernels& kernels, const Sliding& sliding, std::int64_t groups,
             PatchLayout layout)
    : kernels_(kernels),
      sliding_(sliding),
      layout_(layout),
      group_inputs_(sliding.input_sizes[channel_axis] / groups),
      group_outputs_(sliding.output_sizes[channel_axis] / groups),
      total_(with_channels(sliding.output_sizes, groups)),
      reads_in_place_(can_read_in_place()),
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

bool Sweep::can_read_in_place() const {
  const Grid& input = sliding_.input;
  const std::int64_t channels = total_[channel_axis];
  // The row of padding is as long as one of the input, so that must not be mostly gaps.
  const std::int64_t step = input.steps[width_axis];
  // Each output whose window hangs over an end of its row is a run of its own, which is slow.
  const bool has_long_rows =
      total_[width_axis] * sliding_.stride[width_axis] >= 16 * sliding_.padding[width_axis];
  return has_lanes() && has_long_rows && input.dtype == kernels_.type &&
         input.steps[channel_axis] == 1 && channels % kernels_.lanes == 0 && step >= channels &&
         step <= 4 * channels;
}

PerAxis Sweep::choose_box() const {
  const auto bytes = [&](const PerAxis& box) {
    return Patch(kernels_, sliding_, layout_, in_channels(box, group_inputs_)).bytes() +
           position_count(box) * box[channel_axis] * group_outputs_ * kernels_.item;
  };
  // Channels that lie side by side are taken several cache lines at a time, and margins then make
  // up too much of a small patch.
  const bool is_interleaved = has_lanes() || sliding_.is_channels_last();
  const std::int64_t least_groups = has_lanes()      ? 64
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
  // In place, the margins that a box shares with the one before it are still in the cache.
  const PerAxis least =
      reads_in_place_ ? PerAxis{1, 1024, 4, 1, 64} : PerAxis{1, least_groups, 1, 4, 64};
  PerAxis box =
      shrink_to_fit(total_, least, [&](const PerAxis& sizes) { return bytes(sizes) <= limit; });
  if (has_lanes()) {
    box[channel_axis] = std::min(total_[channel_axis], round_up(box[channel_axis], 16));
  }
  return box;
}

void Sweep::run(const Results& results, std::uint64_t padding, const Compute& compute) const {
  const Boxes boxes(total_, box_);
  std::optional<Scratch> padding_row;
  if (reads_in_place_) {
    const std::int64_t bytes = round_up(
        sliding_.input_sizes[width_axis] * sliding_.input.steps[width_axis] * kernels_.item, 64);
    fill_with(kernels_, padding, padding_row.emplace(bytes).as<std::byte>(), bytes);
  }
  parallel_for(boxes.count(), [&](std::int64_t task) {
    const Box box = boxes[task];
    const PerAxis sizes = in_channels(box.sizes, group_outputs_);
    const PerSlot offsets = results.offsets_of(in_channels(box.first, group_outputs_));
    Values values{results.place_in_output(offsets), results.out_steps()};
    std::optional<Scratch> memory;
    if (!has_lanes() || sizes[channel_axis] % kernels_.lanes != 0 ||
        values.steps[channel_axis] != 1 || values.data == nullptr) {
      values.out = values.data;
      values.out_steps = std::exchange(values.steps, value_steps(sizes));
      values.data = memory.emplace(values.steps[image_axis] * sizes[image_axis] * kernels_.item)
                        .as<std::byte>();
    }
    if (padding_row) {
      run_in_place(box, values, padding_row->as<std::byte>(), compute);
    } else {
      run_on_patch(box, boxes[std::min(task + 1, boxes.count() - 1)], values, padding, compute);
    }
    results.store(offsets, sizes, values.data, values.steps);
  });
}

PerAxis Sweep::value_steps(const PerAxis& sizes) const {
  if (has_lanes()) {
    const std::int64_t position = round_up(sizes[channel_axis], kernels_.lanes);
    const std::int64_t row = position * sizes[width_axis];
    const std::int64_t plane = row * sizes[height_axis];
    return {plane * sizes[depth_axis], 1, plane, row, position};
  }
  const std::int64_t row = patch_.steps()[height_axis];
  const std::int64_t plane =
      round_up((sizes[height_axis] - 1) * row + sizes[width_axis], kernels_.lanes);
  const std::int64_t channel = plane * sizes[depth_axis];
  return {channel * sizes[channel_axis], channel, plane, row, 1};
}

template <class Visit>
void Sweep::for_each_run(const Box& box, const Values& values, const Visit& visit) const {
  const std::int64_t lanes = kernels_.lanes;
  Run run{
      .box = box,
      .fold = {.positions = has_lanes() ? box.sizes[width_axis] : values.steps[depth_axis] / lanes,
               .vectors = has_lanes() ? ceil_div(box.sizes[channel_axis], lanes) : 1,
               .source_step = has_lanes() ? patch_.steps()[width_axis] : lanes,
               .taps = taps_.data(),
               .tap_count = sliding_.tap_count(),
               .out_step = has_lanes() ? values.steps[width_axis] : lanes},
      .source_channel_step = patch_.steps()[channel_axis],
      .out_channel_step = values.steps[channel_axis]};
  run.box.sizes[image_axis] = run.box.sizes[depth_axis] = 1;
  if (has_lanes()) run.box.sizes[height_axis] = 1;
  const Boxes runs(box.sizes, run.box.sizes);
  for (std::int64_t number = 0; number < runs.count(); ++number) {
    const PerAxis index = runs[number].first;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      run.box.first[axis] = box.first[axis] + index[axis];
    }
    run.fold.out = values.data + offset_of(index, values.steps) * kernels_.item;
    visit(run, index);
  }
}

Lookahead Sweep::input_lookahead(PerAxis output) const {
  const Sliding& s = sliding_;
  const std::int64_t inputs_per_output = s.stride[height_axis] * s.stride[width_axis];
  if (inputs_per_output > 4) return {s.input.data, 0};
  for (const GridAxis axis : {depth_axis, height_axis, width_axis}) {
    const std::int64_t start = output[axis] * s.stride[axis] - s.padding[axis];
    const std::int64_t seen = (s.taps[axis] - 1) * s.dilation[axis] + 1 - s.stride[axis];
    output[axis] =
        std::clamp<std::int64_t>(start + (output[axis] > 0 ? seen : 0), 0, s.input_sizes[axis] - 1);
  }
  return {s.input.from(output).data,
          inputs_per_output * kernels_.lanes * item_bytes(s.input.dtype)};
}

void Sweep::run_on_patch(const Box& box, const Box& next, const Values& values,
                         std::uint64_t padding, const Compute& compute) const {
  const Scratch patch(patch_.bytes());
  patch_.fill({in_channels(box.first, group_inputs_), in_channels(box.sizes, group_inputs_)},
              padding, patch.as<std::byte>());
  for_each_run(box, values, [&](Run& run, const PerAxis& index) {
    run.fold.source = patch.as<std::byte>() + offset_of(index, patch_.steps()) * kernels_.item;
    // The copies before and after would otherwise wait for memory with nothing to compute.
    if (!has_lanes() && group_inputs_ == 1 && sliding_.input.steps[width_axis] == 1) {
      PerAxis later = next.first;
      for (std::size_t axis = 0; axis < later.size(); ++axis) {
        later[axis] += std::min(index[axis], next.sizes[axis] - 1);
      }
      run.fold.lookaheads[0] = input_lookahead(later);
      if (values.out != nullptr && values.out_steps[width_axis] == 1) {
        run.fold.lookaheads[1] = {values.out + offset_of(index, values.out_steps) * kernels_.item,
                                  kernels_.lanes * kernels_.item};
      }
      run.lookahead_channel_bytes = {
          sliding_.input.steps[channel_axis] * item_bytes(sliding_.input.dtype),
          values.out_steps[channel_axis] * kernels_.item};
    }
    compute(run);
  });
}

// A row is one run, but for each output whose window hangs over one of its ends.
void Sweep::run_in_place(const Box& box, const Values& values, const std::byte* padding_row,
                         const Compute& compute) const {
  const Sliding& s = sliding_;
  const std::int64_t padding_offset = (padding_row - s.input.data) / kernels_.item;
  const std::int64_t stride = s.stride[width_axis];
  const std::int64_t reach = (s.taps[width_axis] - 1) * s.dilation[width_axis];
  const Scratch offsets(s.tap_count() * 8);
  for_each_run(box, values, [&](const Run& row, const PerAxis& /*index*/) {
    Run run = row;
    run.fold.source = s.input.data;
    run.fold.source_step = stride * s.input.steps[width_axis];
    run.fold.taps = offsets.as<std::int64_t>();
    for (std::int64_t x = 0; x < box.sizes[width_axis]; x += run.fold.positions) {
      run.box.first[width_axis] = box.first[width_axis] + x;
      const std::int64_t start = run.box.first[width_axis] * stride - s.padding[width_axis];
      const std::int64_t room = s.input_sizes[width_axis] - start - reach;
      run.box.sizes[width_axis] = run.fold.positions =
          start < 0 || room <= 0 ? 1 : std::min(ceil_div(room, stride), box.sizes[width_axis] - x);
      run.fold.out = static_cast<std::byte*>(row.fold.out) + x * run.fold.out_step * kernels_.item;
      // A fold strides through its rows, which the hardware does not prefetch well.
      PerAxis below = run.box.first;
      ++below[height_axis];
      below[width_axis] = box.first[width_axis];
      const Lookahead input = input_lookahead(below);
      run.fold.lookaheads = {
          input,
          {static_cast<std::byte*>(run.fold.out) + values.steps[height_axis] * kernels_.item,
           kernels_.lanes * kernels_.item}};
      s.list_window(run.box.first, padding_offset, offsets.as<std::int64_t>());
      compute(run);
    }
  });
}

}  // namespace treadle::detail::cpu::linear
