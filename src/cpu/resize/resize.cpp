// Resize as a vertical and a horizontal pass over tiles that stay in the cache. The horizontal pass
// costs more, so it runs on whichever side has fewer rows. If the channels come last, a row holds
// whole pixels; otherwise each channel is a plane of its own.
#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/expr/convert.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/linear/results.hpp"
#include "cpu/primitives.hpp"
#include "cpu/resize/resize_kernels.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The inputs that `count` outputs from `first` on read. It is never empty.
AxisTaps::Run inputs_under(const AxisTaps& taps, std::int64_t first, std::int64_t count) {
  std::int64_t lowest = taps.inputs;
  std::int64_t end = 0;
  for (std::int64_t output = first; output < first + count; ++output) {
    const AxisTaps::Run& run = taps.runs[output];
    lowest = std::min(lowest, run.first);
    end = std::max(end, run.first + std::max<std::int64_t>(run.count, 1));
  }
  return {lowest, end - lowest};
}

/// The columns of some tiles.
class ResizedColumns {
 public:
  ResizedColumns(const AxisTaps& taps, std::int64_t first, std::int64_t count)
      : inputs(inputs_under(taps, first, count)), taps_(taps), first_(first), count_(count) {}

  /// Sets `lanes`, for pixels of `channels` elements.
  template <class T, class Offset>
  void spread_over_lanes(std::int64_t channels, std::int64_t lane_count) {
    const std::int64_t length = count_ * channels;
    const std::int64_t vectors = ceil_div(length, lane_count);
    const std::int64_t padded = vectors * lane_count;
    starts_.resize(static_cast<std::size_t>(vectors));
    memory_.resize(static_cast<std::size_t>(padded * (taps_.width + 1)) * sizeof(T));
    auto* const offsets = reinterpret_cast<Offset*>(memory_.data());
    auto* const weights = reinterpret_cast<T*>(offsets + padded);
    lanes = LaneTaps{starts_.data(), offsets, weights, 1};
    std::int64_t output = first_;
    std::int64_t channel = 0;
    for (std::int64_t vector = 0; vector < vectors; ++vector) {
      Offset* const own = offsets + vector * lane_count;
      const std::int64_t used = std::min(lane_count, length - vector * lane_count);
      for (std::int64_t lane = 0; lane < used; ++lane) {
        own[lane] = (taps_.runs[output].first - inputs.first) * channels + channel;
        for (std::int64_t tap = 0; tap < taps_.width; ++tap) {
          weights[(vector * taps_.width + tap) * lane_count + lane] =
              static_cast<T>(taps_.weights[output * taps_.width + tap]);
        }
        if (++channel < channels) continue;
        channel = 0;
        ++output;
      }
      starts_[vector] = *std::min_element(own, own + used);
      for (std::int64_t lane = 0; lane < used; ++lane) {
        own[lane] -= starts_[vector];
        lanes->spread = std::max<std::int64_t>(lanes->spread, own[lane] + 1);
      }
    }
  }

  AxisTaps::Run inputs;
  std::optional<LaneTaps> lanes;

 private:
  const AxisTaps& taps_;
  std::int64_t first_;
  std::int64_t count_;
  std::vector<std::int64_t> starts_;
  std::vector<std::byte> memory_;
};

class Resizer {
 public:
  Resizer(const Call& call, const ResizeTaps& taps)
      : kernels_(compute_type(call.inputs[0].dtype())),
        passes_(resize_kernels(kernels_.type)),
        results_(call, kernels_, image_slot_steps(call)),
        input_{data_of(call.inputs[0]), call.inputs[0].dtype(),
               per_axis(call.inputs[0].strides(), 0)},
        sizes_(per_axis(call.out.shape(), 1)),
        depth_(taps[0]),
        height_(taps[1]),
        width_(taps[2]),
        pixel_(has_channels_last(call.inputs[0]) ? sizes_[channel_axis] : 1),
        is_horizontal_first_(depth_.width == 1 && height_.outputs() >= height_.inputs),
        has_lanes_(pixel_ < passes_.lanes && width_.width <= most_lane_taps),
        writes_out_(!results_.has_epilogue() && has_gapless_rows(results_.out_steps())),
        streams_(writes_out_ && call.out.size() * kernels_.item >= smallest_streamed_bytes),
        tile_(choose_tile()) {}

  void run() const {
    const Boxes tiles(sizes_, tile_);
    const std::int64_t across = ceil_div(sizes_[width_axis], tile_[width_axis]);
    const std::int64_t down = tiles.count() / across;
    const std::int64_t elements = position_count(sizes_) * sizes_[channel_axis];
    const std::int64_t threads = threads_for(static_cast<double>(elements) * shrinkage(height_));
    const std::int64_t tasks = std::min(tiles.count(), threads == 1 ? 1 : 4 * threads);
    // A task goes down a column of tiles, which all have the same taps along the width.
    parallel_for(tasks, [&](std::int64_t task) {
      std::optional<ResizedColumns> columns;
      const std::int64_t end = tiles.count() * (task + 1) / tasks;
      for (std::int64_t number = tiles.count() * task / tasks; number < end; ++number) {
        const Box tile = tiles[number % down * across + number / down];
        if (!columns || number % down == 0) {
          columns.emplace(width_, tile.first[width_axis], tile.sizes[width_axis]);
          if (has_lanes_) spread_over_lanes(*columns);
        }
        run_tile(tile, *columns);
      }
      if (streams_) finish_streaming();
    });
  }

 private:
  static constexpr std::int64_t tile_elements = 16 << 10;
  static constexpr std::int64_t row_elements = 2 << 10;
  /// The tables for lanes grow with the taps, and must stay in the cache.
  static constexpr std::int64_t most_lane_taps = 64;

  static bool has_channels_last(const Tensor& image) {
    const auto order = memory_order(per_axis(image.shape(), 1), per_axis(image.strides(), 0));
    return !order.empty() && order.back() == channel_axis;
  }
  static double shrinkage(const AxisTaps& taps) {
    return std::max(static_cast<double>(taps.inputs) / static_cast<double>(taps.outputs()), 1.0);
  }

  bool has_gapless_rows(const PerAxis& steps) const {
    return steps[width_axis] == pixel_ && (pixel_ == 1 || steps[channel_axis] == 1);
  }

  /// Outputs that would have about `elements` on the larger side.
  static std::int64_t outputs_for(const AxisTaps& taps, std::int64_t elements) {
    const auto most = static_cast<std::int64_t>(static_cast<double>(elements) / shrinkage(taps));
    return even_part(taps.outputs(), std::max<std::int64_t>(most, 1));
  }

  PerAxis choose_tile() const {
    // With fewer rows or pixels, too many inputs at a tile's edges would be read twice.
    constexpr std::int64_t fewest = 16;
    const std::int64_t longest = has_lanes_ ? row_elements : tile_elements / 2;
    const std::int64_t columns = outputs_for(width_, std::max(longest / pixel_, fewest));
    const auto row =
        static_cast<std::int64_t>(static_cast<double>(columns * pixel_) * shrinkage(width_));
    const std::int64_t rows = outputs_for(height_, std::max(tile_elements / row, fewest));
    const auto plane =
        static_cast<std::int64_t>(static_cast<double>(rows * row) * shrinkage(height_));
    const std::int64_t planes =
        even_part(sizes_[channel_axis], std::max<std::int64_t>(tile_elements / plane, 1));
    return {1, pixel_ > 1 ? pixel_ : planes, 1, rows, columns};
  }

  void spread_over_lanes(ResizedColumns& columns) const {
    kernels_.type == float32
        ? columns.spread_over_lanes<float, std::int32_t>(pixel_, passes_.lanes)
        : columns.spread_over_lanes<double, std::int64_t>(pixel_, passes_.lanes);
  }

  /// Gapless, with this layout's order of axes.
  PerAxis packed_steps(const PerAxis& sizes) const {
    const std::int64_t row = sizes[width_axis] * pixel_;
    const std::int64_t plane = row * sizes[height_axis];
    return {0, pixel_ > 1 ? 1 : plane * sizes[depth_axis], plane, row, pixel_};
  }

  /// What lanes may read past a row's end, in bytes.
  std::int64_t margin() const {
    return has_lanes_ ? (width_.width * pixel_ + 2 * passes_.lanes) * kernels_.item : 0;
  }

  void run_tile(const Box& tile, const ResizedColumns& columns) const {
    const std::int64_t item = kernels_.item;
    const AxisTaps::Run layers = depth_.runs[tile.first[depth_axis]];
    const AxisTaps::Run rows =
        inputs_under(height_, tile.first[height_axis], tile.sizes[height_axis]);
    const PerAxis read{1, tile.sizes[channel_axis], std::max<std::int64_t>(layers.count, 1),
                       rows.count, columns.inputs.count};
    Grid source = input_.from({tile.first[image_axis], tile.first[channel_axis], layers.first,
                               rows.first, columns.inputs.first});
    std::optional<Scratch> copy;
    if (source.dtype != kernels_.type || !has_gapless_rows(source.steps) ||
        (is_horizontal_first_ && has_lanes_)) {
      auto* const memory =
          copy.emplace(position_count(read) * read[channel_axis] * item + margin()).as<std::byte>();
      copy_grid(kernels_, source, read, memory, packed_steps(read));
      source = {memory, kernels_.type, packed_steps(read)};
    }

    const PerSlot offsets = results_.offsets_of(tile.first);
    std::byte* const place = results_.place_in_output(offsets);
    std::optional<Scratch> staged;
    if (!writes_out_) staged.emplace(position_count(tile.sizes) * tile.sizes[channel_axis] * item);
    std::byte* const target = staged ? staged->as<std::byte>() : place;
    const PerAxis target_steps = staged ? packed_steps(tile.sizes) : results_.out_steps();

    const std::int64_t planes = tile.sizes[channel_axis] / pixel_;
    const Plane first{tile, columns, rows, source, target, target_steps[height_axis]};
    const std::int64_t between =
        is_horizontal_first_ ? rows.count * tile.sizes[width_axis] : columns.inputs.count;
    const Scratch middle(between * pixel_ * item + margin());
    const Scratch line(streams_ ? tile.sizes[width_axis] * pixel_ * item : 0);
    for (std::int64_t channel = 0; channel < planes; ++channel) {
      Plane plane = first;
      plane.source = source.from({0, channel});
      plane.target += channel * target_steps[channel_axis] * item;
      run_plane(plane, middle.as<std::byte>(), line.as<std::byte>());
    }
    if (staged) results_.store(offsets, tile.sizes, target, target_steps);
  }

  /// One channel of a tile, or all of them if they come last.
  struct Plane {
    const Box& tile;
    const ResizedColumns& columns;
    /// The input's rows that `source` has.
    AxisTaps::Run rows;
    Grid source;
    std::byte* target;
    std::int64_t target_step;
  };

  /// `middle` takes what lies between the passes, and `line` a row that is about to be streamed.
  void run_plane(const Plane& plane, std::byte* middle, std::byte* line) const {
    const Box& tile = plane.tile;
    const std::int64_t length = tile.sizes[width_axis] * pixel_;
    RowResize across{.rows = 1,
                     .channels = pixel_,
                     .source = middle,
                     .first_input = plane.columns.inputs.first,
                     .first_output = tile.first[width_axis],
                     .outputs = tile.sizes[width_axis],
                     .taps = &width_,
                     .lanes = plane.columns.lanes ? &*plane.columns.lanes : nullptr};
    Grid above = plane.source;
    RowBlend blend{.out = middle, .length = plane.columns.inputs.count * pixel_};
    if (is_horizontal_first_) {
      across.rows = plane.rows.count;
      across.source = plane.source.data;
      across.source_step = plane.source.steps[height_axis];
      across.out = middle;
      across.out_step = length;
      passes_.resize_rows(across);
      above = {middle, kernels_.type, {0, 0, 0, length, pixel_}};
      blend.length = length;
    }

    const std::int64_t z = tile.first[depth_axis];
    const std::int64_t most_taps = depth_.width * height_.width;
    const Scratch tables(most_taps * 16);
    auto* const offsets = tables.as<std::int64_t>();
    auto* const weights = tables.as<double>() + most_taps;
    blend.source = above.data;
    blend.offsets = offsets;
    blend.weights = weights;
    for (std::int64_t row = 0; row < tile.sizes[height_axis]; ++row) {
      const std::int64_t y = tile.first[height_axis] + row;
      const AxisTaps::Run& run = height_.runs[y];
      blend.taps = 0;
      for (std::int64_t layer = 0; layer < depth_.runs[z].count; ++layer) {
        for (std::int64_t tap = 0; tap < run.count; ++tap, ++blend.taps) {
          offsets[blend.taps] = layer * above.steps[depth_axis] +
                                (run.first - plane.rows.first + tap) * above.steps[height_axis];
          weights[blend.taps] =
              depth_.weights[z * depth_.width + layer] * height_.weights[y * height_.width + tap];
        }
      }
      std::byte* const target = plane.target + row * plane.target_step * kernels_.item;
      (is_horizontal_first_ ? blend.out : across.out) = streams_ ? line : target;
      passes_.blend_rows(blend);
      if (!is_horizontal_first_) passes_.resize_rows(across);
      if (streams_) stream(line, target, length * kernels_.item);
    }
  }

  Kernels kernels_;
  ResizeKernels passes_;
  Results results_;
  Grid input_;
  PerAxis sizes_;
  const AxisTaps& depth_;
  const AxisTaps& height_;
  const AxisTaps& width_;
  /// The elements that lie side by side at each position of a row.
  std::int64_t pixel_;
  bool is_horizontal_first_;
  bool has_lanes_;
  bool writes_out_;
  bool streams_;
  PerAxis tile_;
};

}  // namespace
}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

void run(const Call& call, const Resize& /*resize*/) {
  linear::Resizer(call, *resize_taps(ResizeKey(call))).run();
}

}  // namespace treadle::detail::cpu
