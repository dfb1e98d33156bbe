// Pooling. Padding is filled with a value that changes no result, so windows need no special edges.
#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "cpu/linear/blocking.hpp"
#include "cpu/linear/sweep.hpp"
#include "cpu/pool/plane_maxima.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The bits of the type's lowest value, in its compute type.
std::uint64_t lowest_bits(DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (computed_as(dtype)) {
    case ComputeType::float32: return std::bit_cast<std::uint32_t>(static_cast<float>(-infinity));
    case ComputeType::float64: return std::bit_cast<std::uint64_t>(-infinity);
    case ComputeType::int32: return static_cast<std::uint32_t>(info_of(dtype).lowest());
    case ComputeType::int64: return static_cast<std::uint64_t>(info_of(dtype).lowest());
    case ComputeType::uint32:
    case ComputeType::uint64: return 0;
    case ComputeType::bool_: break;
  }
  unhandled();
}

/// How a window's taps become its result.
struct Combining {
  Fold::Kind fold;
  bool divides;
};

Combining combining_of(Pool::Kind kind) {
  switch (kind) {
    case Pool::Kind::max: return {Fold::Kind::max, false};
    case Pool::Kind::sum: return {Fold::Kind::sum, false};
    case Pool::Kind::mean:
    case Pool::Kind::padded_mean:
    case Pool::Kind::adaptive_mean: return {Fold::Kind::sum, true};
  }
  unhandled();
}

void set_divisors(const Kernels& kernels, const Scratch& divisors, std::int64_t first,
                  std::int64_t count, std::int64_t value) {
  if (kernels.type == float64) {
    std::fill_n(divisors.as<double>() + first, count, static_cast<double>(value));
  } else {
    std::fill_n(divisors.as<float>() + first, count, static_cast<float>(value));
  }
}

/// The taps [first, end) of one output's window lie within `margin` of the input.
std::pair<std::int64_t, std::int64_t> taps_within(const Sliding& sliding, GridAxis axis,
                                                  std::int64_t output, std::int64_t margin) {
  const std::int64_t start = output * sliding.stride[axis] - sliding.padding[axis];
  const auto taps_before = [&](std::int64_t end) {
    return std::min(ceil_div(std::max<std::int64_t>(end - start, 0), sliding.dilation[axis]),
                    sliding.taps[axis]);
  };
  return {taps_before(-margin), taps_before(sliding.input_sizes[axis] + margin)};
}

/// One axis's factor in the divisor of a window's mean.
std::int64_t divisor_of(const Sliding& sliding, GridAxis axis, std::int64_t output,
                        Pool::Kind kind) {
  const std::int64_t margin = kind == Pool::Kind::padded_mean ? sliding.padding[axis] : 0;
  const auto [first, end] = taps_within(sliding, axis, output, margin);
  return end - first;
}

std::vector<std::int64_t> divisors_along(const Sliding& sliding, GridAxis axis, Pool::Kind kind) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t output = 0; output < sliding.output_sizes[axis]; ++output) {
    divisors.push_back(divisor_of(sliding, axis, output, kind));
  }
  return divisors;
}

void pool_windows(const Kernels& kernels, const Sliding& sliding, const Results& results,
                  Pool::Kind kind) {
  const PatchLayout layout = Sweep::layout_for(kernels, sliding);
  const bool has_lanes = layout == PatchLayout::channel_vectors;
  const bool is_max = kind == Pool::Kind::max;
  const bool divides = combining_of(kind).divides;
  std::vector<std::int64_t> heights;
  std::vector<std::int64_t> widths;
  if (divides) {
    heights = divisors_along(sliding, height_axis, kind);
    widths = divisors_along(sliding, width_axis, kind);
  }

  const Sweep sweep(kernels, sliding, sliding.output_sizes[channel_axis], layout);
  sweep.run(results, is_max ? lowest_bits(sliding.input.dtype) : 0, [&](const Run& run) {
    Fold fold = run.fold;
    fold.kind = combining_of(kind).fold;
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

/// Pools a region of the input for each output, and reads no padding. With the channels in the
/// lanes, it folds the rows under a row of outputs, and then the columns of those under each
/// output, which keeps the error of a large region small.
class RegionPool {
 public:
  RegionPool(const Kernels& kernels, const Sliding& sliding, Pool::Kind kind)
      : kernels_(kernels),
        sliding_(sliding),
        kind_(kind),
        width_(sliding.input_sizes[width_axis]) {}

  void run(const Results& results) const {
    const PerAxis& sizes = sliding_.output_sizes;
    const std::int64_t region = width_ * std::max<std::int64_t>(range_of(height_axis, 0).count, 1);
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
    std::int64_t step;
    std::int64_t divisor;
  };

  Range range_of(GridAxis axis, std::int64_t output) const {
    if (kind_ != Pool::Kind::adaptive_mean) {
      const auto [first, end] = taps_within(sliding_, axis, output, 0);
      const std::int64_t step = sliding_.dilation[axis];
      return {output * sliding_.stride[axis] - sliding_.padding[axis] + first * step, end - first,
              step, divisor_of(sliding_, axis, output, kind_)};
    }
    const std::int64_t inputs = sliding_.input_sizes[axis];
    const std::int64_t outputs = sliding_.output_sizes[axis];
    const std::int64_t first = output * inputs / outputs;
    const std::int64_t count = ceil_div((output + 1) * inputs, outputs) - first;
    return {first, count, 1, count};
  }

  void run_row(const Box& box, const Results& results) const {
    const std::int64_t lanes = kernels_.lanes;
    const std::int64_t item = kernels_.item;
    const std::int64_t channels = box.sizes[channel_axis];
    const std::int64_t pixel = round_up(channels, lanes);
    const std::int64_t row = width_ * pixel;
    const Range rows = range_of(height_axis, box.first[height_axis]);
    const std::int64_t block = std::min(block_rows, rows.count) * row;
    const std::int64_t bytes = round_up((block + row + box.sizes[width_axis] * pixel) * item, 64);
    const Scratch memory(bytes);
    std::byte* const copy = memory.as<std::byte>();
    std::byte* const folded_rows = copy + block * item;
    std::byte* const pooled = folded_rows + row * item;
    const bool is_max = kind_ == Pool::Kind::max;
    const Fold::Kind fold_kind = combining_of(kind_).fold;
    if (is_max) {
      // A dilated window may miss the input altogether.
      fill_with(kernels_, lowest_bits(sliding_.input.dtype), copy, bytes);
    } else if (pixel != channels) {
      std::fill_n(copy, block * item, std::byte{0});
    }

    StepTable taps;
    for (std::int64_t y = 0; y < rows.count; y += block_rows) {
      const std::int64_t count = std::min(block_rows, rows.count - y);
      Grid from = sliding_.input.from(
          {box.first[image_axis], box.first[channel_axis], 0, rows.first + y * rows.step, 0});
      if (count > 1) from.steps[height_axis] *= rows.step;
      copy_grid(kernels_, from, {1, channels, 1, count, width_}, copy, {0, 1, 0, row, pixel});
      kernels_.fold({.kind = fold_kind,
                     .positions = row / lanes,
                     .source = copy,
                     .source_step = lanes,
                     .taps = taps.of(row, count),
                     .tap_count = count,
                     .accumulates = y > 0,
                     .out = folded_rows,
                     .out_step = lanes});
    }

    const bool divides = combining_of(kind_).divides;
    const Scratch divisor(lanes * item);
    for (std::int64_t output = 0; output < box.sizes[width_axis]; ++output) {
      const Range columns = range_of(width_axis, output);
      if (divides) set_divisors(kernels_, divisor, 0, lanes, rows.divisor * columns.divisor);
      for (std::int64_t x = 0; x < columns.count; x += max_block_depth) {
        const std::int64_t count = std::min(max_block_depth, columns.count - x);
        kernels_.fold(
            {.kind = fold_kind,
             .vectors = pixel / lanes,
             .source = folded_rows + (columns.first + x * columns.step) * pixel * item,
             .taps = taps.of(pixel * columns.step, count),
             .tap_count = count,
             .divisors = divides && x + count == columns.count ? divisor.as<void>() : nullptr,
             .accumulates = x > 0,
             .out = pooled + output * pixel * item});
      }
    }
    results.store(results.offsets_of(box.first), box.sizes, pooled, matrix_steps(pixel, 1));
  }

  const Kernels& kernels_;
  const Sliding& sliding_;
  Pool::Kind kind_;
  std::int64_t width_;
};

/// A patch for such a window would be nearly all padding.
bool dwarfs_input(const Sliding& sliding) {
  return std::ranges::any_of(std::array{height_axis, width_axis}, [&](GridAxis axis) {
    return sliding.taps[axis] > 2 * sliding.input_sizes[axis] + 16;
  });
}

void pool_images(const Call& call, const Pool& pool) {
  const Kernels kernels(compute_type(call.inputs[0].dtype()));
  const Sliding sliding(call, pool.kernel, pool.window);
  const Results results(call, kernels, image_slot_steps(call));
  if (pool.kind == Pool::Kind::adaptive_mean || dwarfs_input(sliding)) {
    return RegionPool(kernels, sliding, pool.kind).run(results);
  }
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
