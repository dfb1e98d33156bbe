// Pooling. Padding is filled with a value that changes no result, so windows need no special edges.
#include <algorithm>
#include <bit>
#include <limits>

#include "cpu/linear/blocking.hpp"
#include "cpu/linear/plane_maxima.hpp"
#include "cpu/linear/sweep.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The bits of the type's lowest value, in its compute type.
std::uint64_t lowest_bits(DType dtype) {
  if (dtype == uint8) return 0;
  if (dtype == int32) return std::uint64_t{1} << 31U;
  if (dtype == int64) return std::uint64_t{1} << 63U;
  if (dtype == float64)
    return std::bit_cast<std::uint64_t>(-std::numeric_limits<double>::infinity());
  return std::bit_cast<std::uint32_t>(-std::numeric_limits<float>::infinity());
}

void set_divisors(const Kernels& kernels, const Scratch& divisors, std::int64_t first,
                  std::int64_t count, std::int64_t value) {
  if (kernels.type == float64) {
    std::fill_n(divisors.as<double>() + first, count, static_cast<double>(value));
  } else {
    std::fill_n(divisors.as<float>() + first, count, static_cast<float>(value));
  }
}

/// For each output along an axis, the taps that a mean divides by.
std::vector<std::int64_t> counted_taps(const Sliding& sliding, GridAxis axis, bool counts_padding) {
  const std::int64_t margin = counts_padding ? sliding.padding[axis] : 0;
  std::vector<std::int64_t> counts;
  for (std::int64_t output = 0; output < sliding.output_sizes[axis]; ++output) {
    const std::int64_t start = output * sliding.stride[axis] - sliding.padding[axis];
    const auto taps_before = [&](std::int64_t end) {
      return std::min(ceil_div(std::max<std::int64_t>(end - start, 0), sliding.dilation[axis]),
                      sliding.taps[axis]);
    };
    counts.push_back(taps_before(sliding.input_sizes[axis] + margin) - taps_before(-margin));
  }
  return counts;
}

void pool_windows(const Kernels& kernels, const Sliding& sliding, const Results& results,
                  Pool::Kind kind) {
  const PatchLayout layout = Sweep::layout_for(kernels, sliding);
  const bool has_lanes = layout == PatchLayout::channel_vectors;
  const bool is_max = kind == Pool::Kind::max;
  const bool divides = !is_max && kind != Pool::Kind::sum;
  std::vector<std::int64_t> heights;
  std::vector<std::int64_t> widths;
  if (divides) {
    heights = counted_taps(sliding, height_axis, kind == Pool::Kind::padded_mean);
    widths = counted_taps(sliding, width_axis, kind == Pool::Kind::padded_mean);
  }

  const Sweep sweep(kernels, sliding, sliding.output_sizes[channel_axis], layout);
  sweep.run(results, is_max ? lowest_bits(sliding.input.dtype) : 0, [&](const Run& run) {
    Fold fold = run.fold;
    fold.kind = is_max ? Fold::Kind::max : Fold::Kind::sum;
    std::optional<Scratch> divisors;
    if (divides) {
      fold.divisors = divisors.emplace(fold.positions * kernels.lanes * kernels.item).as<void>();
      set_divisors(kernels, *divisors, 0, fold.positions * kernels.lanes, 1);
      const std::int64_t repeats = has_lanes ? kernels.lanes : 1;
      const Box& box = run.box;
      for (std::int64_t y = 0; y < box.sizes[height_axis]; ++y) {
        for (std::int64_t x = 0; x < box.sizes[width_axis]; ++x) {
          set_divisors(kernels, *divisors, y * sweep.patch().steps()[height_axis] + x * repeats,
                       repeats,
                       heights[box.first[height_axis] + y] * widths[box.first[width_axis] + x]);
        }
      }
    }
    const std::int64_t groups = has_lanes ? 1 : run.box.sizes[channel_axis];
    for (std::int64_t group = 0; group < groups; ++group) {
      run.move_to_group(kernels, group, fold);
      kernels.fold(fold);
    }
  });
}

/// With the channels in the lanes. It adds up the rows under a row of outputs, and then the columns
/// of those sums under each output, which keeps the error of a large region small.
class AdaptiveMean {
 public:
  AdaptiveMean(const Kernels& kernels, const Sliding& sliding)
      : kernels_(kernels), sliding_(sliding), width_(sliding.input_sizes[width_axis]) {}

  void run(const Results& results) const {
    const PerAxis& sizes = sliding_.output_sizes;
    const std::int64_t region = width_ * range_of(height_axis, 0).count;
    const std::int64_t channels = std::min(
        round_up(std::max<std::int64_t>(block_elements / region, 1), 16), sizes[channel_axis]);
    const Boxes boxes(sizes, {1, channels, 1, 1, sizes[width_axis]});
    const std::int64_t threads =
        threads_for(static_cast<double>(boxes.count() * channels * region));
    const std::int64_t per_task = ceil_div(boxes.count(), threads == 1 ? 1 : 4 * threads);
    parallel_for(ceil_div(boxes.count(), per_task), [&](std::int64_t task) {
      const std::int64_t last = std::min(boxes.count(), (task + 1) * per_task);
      for (std::int64_t box = task * per_task; box < last; ++box) run_row(boxes[box], results);
    });
  }

 private:
  static constexpr std::int64_t block_elements = 8192;
  static constexpr std::int64_t block_rows = 16;

  struct Range {
    std::int64_t first;
    std::int64_t count;
  };

  Range range_of(GridAxis axis, std::int64_t output) const {
    const std::int64_t inputs = sliding_.input_sizes[axis];
    const std::int64_t outputs = sliding_.output_sizes[axis];
    const std::int64_t first = output * inputs / outputs;
    return {first, ceil_div((output + 1) * inputs, outputs) - first};
  }

  void run_row(const Box& box, const Results& results) const {
    const std::int64_t lanes = kernels_.lanes;
    const std::int64_t item = kernels_.item;
    const std::int64_t channels = box.sizes[channel_axis];
    const std::int64_t pixel = round_up(channels, lanes);
    const std::int64_t row = width_ * pixel;
    const Range rows = range_of(height_axis, box.first[height_axis]);
    const std::int64_t block = std::min(block_rows, rows.count) * row;
    const Scratch memory((block + row + box.sizes[width_axis] * pixel) * item);
    std::byte* const copy = memory.as<std::byte>();
    std::byte* const column_sums = copy + block * item;
    std::byte* const means = column_sums + row * item;
    if (pixel != channels) std::fill_n(copy, block * item, std::byte{0});

    StepTable taps;
    for (std::int64_t y = 0; y < rows.count; y += block_rows) {
      const std::int64_t count = std::min(block_rows, rows.count - y);
      const Grid from = sliding_.input.from(
          {box.first[image_axis], box.first[channel_axis], 0, rows.first + y, 0});
      copy_grid(kernels_, from, {1, channels, 1, count, width_}, copy, {0, 1, 0, row, pixel});
      kernels_.fold({.positions = row / lanes,
                     .source = copy,
                     .source_step = lanes,
                     .taps = taps.of(row, count),
                     .tap_count = count,
                     .accumulates = y > 0,
                     .out = column_sums,
                     .out_step = lanes});
    }

    const Scratch divisor(lanes * item);
    for (std::int64_t output = 0; output < box.sizes[width_axis]; ++output) {
      const Range columns = range_of(width_axis, output);
      set_divisors(kernels_, divisor, 0, lanes, rows.count * columns.count);
      for (std::int64_t x = 0; x < columns.count; x += max_block_depth) {
        const std::int64_t count = std::min(max_block_depth, columns.count - x);
        kernels_.fold({.vectors = pixel / lanes,
                       .source = column_sums + (columns.first + x) * pixel * item,
                       .taps = taps.of(pixel, count),
                       .tap_count = count,
                       .divisors = x + count == columns.count ? divisor.as<void>() : nullptr,
                       .accumulates = x > 0,
                       .out = means + output * pixel * item});
      }
    }
    results.store(results.offsets_of(box.first), box.sizes, means, matrix_steps(pixel, 1));
  }

  const Kernels& kernels_;
  const Sliding& sliding_;
  std::int64_t width_;
};

void pool_images(const Call& call, const Pool& pool) {
  const Kernels kernels(compute_type(call.inputs[0].dtype()));
  const Sliding sliding(call, pool.kernel, pool.window);
  const Results results(call, kernels, image_slot_steps(call));
  if (pool.kind == Pool::Kind::adaptive_mean) return AdaptiveMean(kernels, sliding).run(results);
  if (pool.kind == Pool::Kind::max && suits_plane_maxima(kernels, sliding, results)) {
    return take_plane_maxima(sliding, results);
  }
  pool_windows(kernels, sliding, results, pool.kind);
}

}  // namespace
}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

void run(const Call& call, const Pool& pool) { linear::pool_images(call, pool); }

}  // namespace treadle::detail::cpu
