// Winograd's F(2x2, 3x3) and F(4x4, 3x3). A task turns the tiles of one box into 16 or 36 points
// each, multiplies each point's matrix of tiles by channels with that point's weights, and turns
// the products into outputs. A window's taps along the depth count as further input channels.
//
// The weights' points are up to four times their size, and take longer to fetch than to work out.
// So only the direct routine's packed weights are kept, and each call spreads them afresh.
//
// The transforms add a tile's inputs to each other, so every output gets the rounding error of the
// largest. Outputs whose own inputs are far smaller are then computed directly. An infinity would
// turn into NaN, so if any output is not finite, the whole convolution is done again directly.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "cpu/conv/conv.hpp"
#include "cpu/conv/winograd_peaks.hpp"
#include "cpu/conv/winograd_tiling.hpp"
#include "cpu/conv/winograd_weights.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/threads/threads.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cpu::linear {
namespace {

// Beyond this, one cell is too much for a task.
constexpr std::int64_t widest_dilation = 4;
// Where channels are alike, the roundings of a running sum all go one way, and grow with its
// length.
constexpr std::int64_t most_block_inputs = 128;
constexpr std::int64_t most_task_tiles = 64;
// For fewer output channels, a task spends too much of its time on transforming its inputs.
constexpr std::int64_t usual_task_outputs = 64;

/// The time for one pair of an input and an output channel, in multiplications.
double cost_of(const Tiling& tiling, const Convolution& conv) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double tiles = real(tiling.tile_count(tiling.in_cells(conv.sliding.output_sizes)));
  const double transforms = 12 / real(conv.group_inputs()) + 12 / real(conv.group_outputs());
  constexpr double weights_in_tiles = 5;
  return real(tiling.points()) * (tiles * (1 + transforms) + weights_in_tiles);
}

Tiling tiling_for(const Convolution& conv) {
  const Tiling large{4, conv.sliding.dilation};
  const Tiling small{2, conv.sliding.dilation};
  return cost_of(large, conv) < cost_of(small, conv) ? large : small;
}

/// For each point, a matrix of tiles by channels.
struct Points {
  Points(const Kernels& kernels, const Tiling& tiling, const PerAxis& sizes)
      : tiling(tiling),
        sizes(sizes),
        tile_step(padded_row(kernels, sizes[channel_axis])),
        point_step(padded_row(kernels, tiling.tile_count(sizes) * tile_step)),
        memory(tiling.points() * point_step * kernels.item) {}

  float* of(std::int64_t point) const { return memory.as<float>() + point * point_step; }

  /// Visits each row of tiles, with its place in an image that has these steps.
  template <class Visit>
  void for_each_row(std::int64_t channels, const Scratch& image, const PerAxis& steps,
                    const Visit& visit) const {
    const Boxes rows(with_channels(sizes, 1), matrix_sizes(sizes[width_axis], 1));
    const std::int64_t down = tiling.dilation[height_axis];
    const std::int64_t along = tiling.dilation[width_axis];
    float* points = of(0);
    for (std::int64_t row = 0; row < rows.count(); ++row) {
      float* const corner =
          image.as<float>() + offset_of(tiling.in_outputs(rows[row].first), steps);
      for (std::int64_t tile = 0; tile < tiling.cell_tiles(); ++tile) {
        visit(WinogradRow{
            sizes[width_axis], channels,
            corner + tile / along * steps[height_axis] + tile % along * steps[width_axis],
            down * steps[height_axis], along * steps[width_axis], points, point_step, tile_step});
        points += sizes[width_axis] * tile_step;
      }
    }
  }

  const Tiling& tiling;
  /// In cells.
  PerAxis sizes;
  std::int64_t tile_step;
  std::int64_t point_step;
  Scratch memory;
};

/// Where the products of a block of inputs go.
struct Sums {
  const Points& points;
  std::int64_t first_channel;
  /// Otherwise they are added to what is there.
  bool are_first;
};

class WinogradConvolution final : public Routine {
 public:
  WinogradConvolution(const Convolution& conv, bool has_constant_weights)
      : conv_(conv),
        kernels_(conv.kernels),
        tiling_(tiling_for(conv)),
        transforms_(winograd_kernels(tiling_.side)),
        direct_results_(conv.results),
        direct_conv_{conv.kernels, conv.sliding,      direct_results_,
                     conv.weights, conv.weight_sizes, conv.groups},
        direct_(make_wide_routine(direct_conv_, has_constant_weights, true)),
        planes_(conv.sliding.taps[depth_axis]),
        inputs_(conv.group_inputs()),
        outputs_(conv.group_outputs()),
        total_(tiling_.in_cells(conv.sliding.output_sizes)),
        shares_weights_(is_worth_sharing_weights()),
        block_inputs_(block_depth(inputs_, most_block_inputs)),
        splits_(choose_splits()),
        box_(choose_box()),
        patch_(kernels_, conv.sliding, PatchLayout::channel_vectors,
               with_channels(tiling_.in_outputs(box_), block_inputs_)) {}

  std::optional<Packing> packing() const override { return direct_->packing(); }
  void pack(std::byte* memory) const override { direct_->pack(memory); }

  void run(const std::byte* packed) override {
    std::optional<Scratch> packed_now;
    if (packed == nullptr) {
      pack(packed_now.emplace(packed_bytes(kernels_, conv_.depth(), outputs_)).as<std::byte>());
      packed = packed_now->as<std::byte>();
    }
    WeightSpreader spreader(conv_, tiling_, packed);
    std::optional<Scratch> shared;
    if (shares_weights_) spreader.share(shared.emplace(spreader.shared_bytes()).as<std::byte>());

    const bool is_finite = splits_ > 1 ? run_split(spreader, packed) : run_boxes(spreader, packed);
    if (!is_finite) direct_->run(packed);
  }

 private:
  /// It costs a wait for all threads, and then each has to fetch all the points.
  bool is_worth_sharing_weights() const {
    return tiling_.tile_count(total_) >= std::clamp(16 * thread_count(), 192, 256) &&
           tiling_.points() * planes_ * inputs_ * outputs_ <= (1 << 20);
  }

  /// Split-K, where a small image has too few tiles and outputs to keep the threads busy. Each
  /// block of inputs is summed by itself anyway, so the results stay the same.
  std::int64_t choose_splits() const {
    const bool is_short_of_tasks = tiling_.tile_count(total_) <= most_task_tiles / 2 &&
                                   ceil_div(outputs_, usual_task_outputs) < thread_count();
    // Two splits save no more than it costs to add them.
    const std::int64_t blocks = ceil_div(inputs_, block_inputs_);
    return is_short_of_tasks && planes_ == 1 && blocks > 2 ? blocks : 1;
  }

  PerAxis choose_box() const {
    if (splits_ > 1) {
      const bool is_halved = 2 * splits_ * ceil_div(outputs_, usual_task_outputs) <= thread_count();
      return with_channels(total_, usual_task_outputs / (is_halved ? 2 : 1));
    }
    const auto lanes = static_cast<double>(kernels_.lanes);
    // Ever smaller boxes repeat ever more transforms, which only further cores make up for.
    static const std::int64_t most_threads = std::max(available_cpus(), 16);
    const std::int64_t most_tiles = shares_weights_ ? 28 : most_task_tiles;
    // In cycles for each point of the weights: fetching it, and unless it is shared, working it
    // out.
    const double weights_cost = shares_weights_ ? 0.1 : 0.1 + 3 / lanes;
    const std::int64_t cell_tiles = tiling_.cell_tiles();
    return choose_product_box(
        kernels_,
        {.sizes = total_,
         .depth = cell_tiles * tiling_.points() * planes_ * inputs_,
         // This holds a box to 128 output channels, whose products then stay in the cache.
         .block_depth = level2_cache_bytes() / 1024,
         .max_rows = most_tiles / cell_tiles,
         .left_cost = 16 / lanes,
         .right_cost = weights_cost / static_cast<double>(cell_tiles),
         .is_right_packed = shares_weights_,
         .most_threads = most_threads});
  }

  /// With the spare lanes, which are products with zero weights.
  PerAxis in_whole_vectors(const PerAxis& sizes) const {
    return with_channels(sizes, round_up(sizes[channel_axis], kernels_.lanes));
  }

  // These three are false if an output is not finite.
  bool run_boxes(const WeightSpreader& spreader, const std::byte* packed) const {
    const Boxes boxes(total_, box_);
    std::atomic<bool> is_finite = true;
    parallel_for(boxes.count(), [&](std::int64_t task) {
      if (!is_finite) return;
      const Box box = boxes[task];
      const Points products(kernels_, tiling_, in_whole_vectors(box.sizes));
      PixelPeaks peaks(tiling_, box.sizes, planes_);
      for (std::int64_t input = 0; input < inputs_; input += block_inputs_) {
        add_inputs(box, input, spreader, {products, 0, input == 0}, &peaks);
      }
      if (!finish_box(box, products, peaks, packed)) is_finite = false;
    });
    return is_finite;
  }

  bool run_split(const WeightSpreader& spreader, const std::byte* packed) const {
    // Each split's products are further channels.
    const std::int64_t channels = round_up(outputs_, kernels_.lanes);
    const Points parts(kernels_, tiling_, with_channels(total_, splits_ * channels));
    PixelPeaks all_peaks(tiling_, total_, planes_);
    std::mutex raising;
    const Boxes boxes(total_, box_);
    parallel_for(splits_ * boxes.count(), [&](std::int64_t task) {
      const std::int64_t split = task / boxes.count();
      const Box box = boxes[task % boxes.count()];
      const Sums sums{parts, split * channels + box.first[channel_axis], true};
      if (box.first[channel_axis] > 0) {
        return add_inputs(box, split * block_inputs_, spreader, sums, nullptr);
      }
      PixelPeaks peaks(tiling_, total_, planes_);
      add_inputs(box, split * block_inputs_, spreader, sums, &peaks);
      const std::scoped_lock lock(raising);
      all_peaks.add(peaks);
    });

    std::vector<std::int64_t> taps(splits_);
    for (std::int64_t split = 0; split < splits_; ++split) taps[split] = split * channels;
    const Boxes slices(total_, with_channels(total_, usual_task_outputs / 4));
    std::atomic<bool> is_finite = true;
    parallel_for(slices.count(), [&](std::int64_t task) {
      const Box box = slices[task];
      const Points products(kernels_, tiling_, in_whole_vectors(box.sizes));
      for (std::int64_t point = 0; point < tiling_.points(); ++point) {
        kernels_.fold({.positions = tiling_.tile_count(total_),
                       .vectors = products.sizes[channel_axis] / kernels_.lanes,
                       .source = parts.of(point) + box.first[channel_axis],
                       .source_step = parts.tile_step,
                       .taps = taps.data(),
                       .tap_count = splits_,
                       .out = products.of(point),
                       .out_step = products.tile_step});
      }
      PixelPeaks peaks(tiling_, total_, planes_);
      peaks.add(all_peaks);
      if (!finish_box(box, products, peaks, packed)) is_finite = false;
    });
    return is_finite;
  }

  bool finish_box(const Box& box, const Points& products, PixelPeaks& peaks,
                  const std::byte* packed) const {
    const std::int64_t channels = products.sizes[channel_axis];
    PerAxis sizes = tiling_.in_outputs(box.sizes);
    const PerAxis steps = channels_last_steps(with_channels(sizes, channels));
    const Scratch values(steps[image_axis] * sizes[image_axis] * kernels_.item);
    bool is_finite = true;
    products.for_each_row(channels, values, steps, [&](const WinogradRow& tile_row) {
      is_finite = is_finite && transforms_.from_points(tile_row);
    });
    if (!is_finite) return false;

    const PerAxis first = tiling_.in_outputs(box.first);
    for (const GridAxis axis : {height_axis, width_axis}) {
      sizes[axis] = std::min(sizes[axis], conv_.sliding.output_sizes[axis] - first[axis]);
    }
    const InexactOutputs inexact = peaks.find_inexact(sizes);
    for (const PerAxis& output : inexact.empty) {
      std::fill_n(values.as<float>() + offset_of(output, steps), channels, 0.0F);
    }
    if (!inexact.faint.empty()) convolve_directly(box, inexact.faint, packed, values, steps);
    conv_.results.store(conv_.results.offsets_of(first), sizes, values.as<std::byte>(), steps);
    return true;
  }

  void fill_patch(const Box& box, std::int64_t first, std::int64_t channels,
                  const Scratch& image) const {
    patch_.fill({with_channels(tiling_.in_outputs(box.first), first),
                 with_channels(tiling_.in_outputs(box.sizes), channels)},
                0, image.as<std::byte>());
  }

  /// Replaces these of the box's `values`, by one product that has a row for each.
  void convolve_directly(const Box& box, const std::vector<PerAxis>& outputs,
                         const std::byte* packed, const Scratch& values,
                         const PerAxis& steps) const {
    const std::vector<std::int64_t> taps = patch_.tap_offsets();
    std::vector<std::int64_t> depths;
    depths.reserve(taps.size() * static_cast<std::size_t>(block_inputs_));
    for (std::int64_t input = 0; input < block_inputs_; ++input) {
      for (const std::int64_t tap : taps) depths.push_back(input + tap);
    }
    std::vector<std::int64_t> rows(outputs.size());
    std::ranges::transform(outputs, rows.begin(),
                           [&](const PerAxis& at) { return offset_of(at, patch_.steps()); });

    const Panels weights = packed_layout(kernels_, conv_.depth(), outputs_, packed);
    const std::int64_t columns = steps[width_axis];
    const std::int64_t sums_step = padded_row(kernels_, columns);
    const Scratch sums(std::ssize(rows) * sums_step * kernels_.item);
    const Scratch image(patch_.bytes());
    StepTable right_depths;
    Product product{.rows = std::ssize(rows),
                    .columns = columns,
                    .left = image.as<float>(),
                    .left_rows = rows.data(),
                    .right_panel_step = weights.panel_step,
                    .out = sums.as<float>(),
                    .out_row_step = sums_step,
                    .has_even_panels = true,
                    .is_right_cold = true};
    for (std::int64_t input = 0; input < inputs_; input += block_inputs_) {
      const std::int64_t inputs = std::min(block_inputs_, inputs_ - input);
      fill_patch(box, input, inputs, image);
      const std::int64_t depth = inputs * std::ssize(taps);
      for (std::int64_t k = 0; k < depth; k += product.depth) {
        product.depth = std::min(block_depth(depth), depth - k);
        product.left_depths = depths.data() + k;
        product.right =
            weights.from(kernels_, input * std::ssize(taps) + k, box.first[channel_axis]).data;
        product.right_depths = right_depths.of(weights.row_step, product.depth);
        kernels_.multiply(product);
        product.addend = {product.out, sums_step, 1};
      }
    }
    for (std::int64_t row = 0; row < product.rows; ++row) {
      std::copy_n(sums.as<float>() + row * sums_step, columns,
                  values.as<float>() + offset_of(outputs[row], steps));
    }
  }

  void spread_inputs(const Box& box, std::int64_t first, const Points& points,
                     PixelPeaks* peaks) const {
    const std::int64_t channels = points.sizes[channel_axis];
    const Scratch image(patch_.bytes());
    fill_patch(box, first, channels, image);
    if (peaks != nullptr) peaks->add(transforms_, image.as<float>(), patch_.steps(), channels);
    points.for_each_row(channels, image, patch_.steps(), transforms_.to_points);
  }

  /// Adds one block of input channels to the box's products.
  void add_inputs(const Box& box, std::int64_t first_input, const WeightSpreader& spreader,
                  const Sums& sums, PixelPeaks* peaks) const {
    const Points& products = sums.points;
    const std::int64_t inputs = std::min(block_inputs_, inputs_ - first_input);
    PerAxis sizes = with_channels(box.sizes, inputs);
    sizes[depth_axis] += planes_ - 1;
    const Points points(kernels_, tiling_, sizes);
    spread_inputs(box, first_input, points, peaks);

    const std::int64_t tiles = tiling_.tile_count(box.sizes);
    const std::int64_t plane_tiles = sizes[height_axis] * sizes[width_axis] * tiling_.cell_tiles();
    std::vector<std::int64_t> rows(static_cast<std::size_t>(tiles));
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      const std::int64_t image = tile / (tiles / sizes[image_axis]);
      rows[tile] = (tile + image * (planes_ - 1) * plane_tiles) * points.tile_step;
    }

    // Points that are not shared are spread two lines of one panel at a time, to stay in the cache.
    const std::int64_t lines = shares_weights_ ? tiling_.span() : 2;
    const std::int64_t columns = box.sizes[channel_axis];
    const std::int64_t strip = shares_weights_ ? columns : std::min(columns, kernels_.panel_width);
    const std::int64_t bytes = WeightPoints::bytes_each(kernels_, inputs, strip);
    const Scratch own(shares_weights_ ? 0 : lines * tiling_.span() * bytes);
    StepTable left_depths;
    StepTable right_depths;
    Product product{.rows = tiles,
                    .depth = inputs,
                    .left_rows = rows.data(),
                    .left_depths = left_depths.of(1, inputs),
                    .out_row_step = products.tile_step,
                    .has_runs = true,
                    .has_even_panels = true,
                    .is_left_cold = true};
    for (std::int64_t column = 0; column < columns; column += strip) {
      for (std::int64_t plane = 0; plane < planes_; ++plane) {
        const WeightBlock block{plane, first_input, inputs, box.first[channel_axis] + column,
                                std::min(strip, columns - column)};
        const WeightPoints weights =
            shares_weights_
                ? spreader.shared_points_of(block)
                : WeightPoints{packed_layout(kernels_, inputs, strip, own.as<std::byte>()), bytes};
        product.columns = round_up(block.outputs, kernels_.lanes);
        product.right_panel_step = weights.first.panel_step;
        product.right_depths = right_depths.of(weights.first.row_step, inputs);
        for (std::int64_t point = 0; point < tiling_.points(); ++point) {
          const std::int64_t held = point % (lines * tiling_.span());
          if (!shares_weights_ && held == 0) {
            spreader.spread(block, point / tiling_.span() / 2, weights);
          }
          product.left = points.of(point) + plane * plane_tiles * points.tile_step;
          product.right = weights.of(held).data;
          product.out = products.of(point) + sums.first_channel + column;
          const bool is_first = sums.are_first && plane == 0;
          product.addend = {is_first ? nullptr : product.out, products.tile_step, 1};
          product.upcoming = shares_weights_
                                 ? weights.of(point + 1).start(kernels_, inputs, block.outputs)
                                 : spreader.later_taps(box, block, point);
          kernels_.multiply(product);
        }
      }
    }
  }

  const Convolution& conv_;
  const Kernels& kernels_;
  Tiling tiling_;
  WinogradKernels transforms_;
  /// The direct routine takes the epilogue into its own kernel.
  Results direct_results_;
  Convolution direct_conv_;
  std::unique_ptr<Routine> direct_;
  /// The taps along the depth.
  std::int64_t planes_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  /// All the cells.
  PerAxis total_;
  /// Whether so many tasks want the weights' points that they are worked out first, for all.
  bool shares_weights_;
  std::int64_t block_inputs_;
  /// If above 1, a task takes one block of the inputs.
  std::int64_t splits_;
  /// The cells that a task computes.
  PerAxis box_;
  Patch patch_;
};

}  // namespace

bool suits_winograd(const Convolution& conv) {
  const Sliding& sliding = conv.sliding;
  const auto is_plain = [&](GridAxis axis) {
    return sliding.taps[axis] == 3 && sliding.stride[axis] == 1 &&
           sliding.dilation[axis] <= widest_dilation;
  };
  if (conv.kernels.type != float32 || conv.groups != 1 || !is_plain(height_axis) ||
      !is_plain(width_axis) || sliding.stride[depth_axis] != 1 ||
      sliding.dilation[depth_axis] != 1 ||
      std::min(conv.group_inputs(), conv.group_outputs()) < 48) {
    return false;
  }
  const auto direct = static_cast<double>(position_count(sliding.output_sizes) * plane_taps);
  // The estimate is rough, and a near tie is not worth Winograd's larger error.
  constexpr double most_share_of_direct = 0.85;
  return cost_of(tiling_for(conv), conv) < most_share_of_direct * direct;
}

std::unique_ptr<Routine> make_winograd_routine(const Convolution& conv, bool has_constant_weights) {
  return std::make_unique<WinogradConvolution>(conv, has_constant_weights);
}

}  // namespace treadle::detail::cpu::linear
