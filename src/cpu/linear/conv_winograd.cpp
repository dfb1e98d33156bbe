// Winograd's F(2x2, 3x3) and F(4x4, 3x3). A task turns the tiles of one box into 16 or 36 points
// each, multiplies each point's matrix of tiles by channels with that point's weights, and turns
// the products into outputs. Transforming the weights costs too much for an eager call.
//
// The transforms subtract inputs from each other, which would turn an infinity into NaN. So if any
// output is not finite, the whole convolution is done again directly.
#include <array>
#include <atomic>

#include "cpu/linear/blocking.hpp"
#include "cpu/linear/conv.hpp"
#include "cpu/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

constexpr std::int64_t tap_count = 9;

/// How outputs are cut into square tiles.
struct Tiling {
  std::int64_t points() const { return (side + 2) * (side + 2); }

  PerAxis in_tiles(PerAxis outputs) const {
    for (const GridAxis axis : {height_axis, width_axis})
      outputs[axis] = ceil_div(outputs[axis], side);
    return outputs;
  }

  PerAxis in_outputs(PerAxis tiles) const {
    for (const GridAxis axis : {height_axis, width_axis}) tiles[axis] *= side;
    return tiles;
  }

  /// The share of each of three taps in one point of a line.
  std::array<double, 3> line_shares(std::int64_t point) const {
    if (point == side + 1) return {0, 0, 1};
    constexpr double a = winograd_near;
    constexpr double b = winograd_far;
    if (point == 0) return {side == 2 ? 1 : 1 / (a * a * b * b), 0, 0};
    const double size = side == 2 ? 1 : (point <= 2 ? a : b);
    const double x = point % 2 == 1 ? size : -size;
    const double scale = side == 2 ? 0.5 : 0.5 / (x * x * (2 * x * x - a * a - b * b));
    return {scale, scale * x, scale * x * x};
  }

  /// The share of each tap in one point of the weights.
  std::array<float, tap_count> tap_shares(std::int64_t point) const {
    const auto down = line_shares(point / (side + 2));
    const auto along = line_shares(point % (side + 2));
    std::array<float, tap_count> shares{};
    for (std::int64_t tap = 0; tap < tap_count; ++tap) {
      shares[tap] = static_cast<float>(down[tap / 3] * along[tap % 3]);
    }
    return shares;
  }

  std::int64_t side;
};

/// Larger tiles need fewer products, but have more weights to fetch and to keep. The wider the
/// vectors, the more tiles it takes to hide that.
Tiling tiling_for(const Kernels& kernels, const PerAxis& outputs) {
  const auto tiles = [&](Tiling tiling) { return position_count(tiling.in_tiles(outputs)); };
  const auto cost = [&](Tiling tiling) {
    constexpr std::int64_t weights_in_tiles = 96;
    return tiling.points() * (tiles(tiling) + weights_in_tiles);
  };
  return {cost({4}) < cost({2}) && tiles({4}) >= kernels.lanes * kernels.lanes ? 4 : 2};
}

/// For each point, a matrix of tiles by channels.
struct Points {
  Points(const Kernels& kernels, Tiling tiling, std::int64_t tiles, std::int64_t channels)
      : side(tiling.side),
        channels(channels),
        tile_step(padded_row(kernels, channels)),
        point_step(padded_row(kernels, tiles * tile_step)),
        memory(tiling.points() * point_step * kernels.item) {}

  float* of(std::int64_t point) const { return memory.as<float>() + point * point_step; }

  /// Visits each row of a box of `tiles`, with its place in an image that has these steps.
  template <class Visit>
  void for_each_row(const PerAxis& tiles, const Scratch& image, const PerAxis& steps,
                    const Visit& visit) const {
    for (std::int64_t row = 0; row < tiles[image_axis] * tiles[height_axis]; ++row) {
      const PerAxis first{row / tiles[height_axis], 0, 0, row % tiles[height_axis] * side, 0};
      visit(WinogradRow{tiles[width_axis], channels, image.as<float>() + offset_of(first, steps),
                        steps[height_axis], steps[width_axis],
                        of(0) + row * tiles[width_axis] * tile_step, point_step, tile_step});
    }
  }

  std::int64_t side;
  std::int64_t channels;
  std::int64_t tile_step;
  std::int64_t point_step;
  Scratch memory;
};

class WinogradConvolution final : public Routine {
 public:
  /// `direct` has its own Results.
  WinogradConvolution(const Convolution& conv, Routine& direct)
      : conv_(conv),
        kernels_(conv.kernels),
        tiling_(tiling_for(kernels_, conv.sliding.output_sizes)),
        transforms_(winograd_kernels(tiling_.side)),
        direct_(direct),
        inputs_(conv.group_inputs()),
        outputs_(conv.group_outputs()),
        point_bytes_(packed_bytes(kernels_, inputs_, outputs_)),
        total_(tiling_.in_tiles(conv.sliding.output_sizes)),
        box_(choose_product_box(kernels_, {.sizes = total_,
                                           .depth = tiling_.points() * inputs_,
                                           .block_depth = block_depth(inputs_),
                                           .max_rows = 48,
                                           .left_cost = 0.6,
                                           .right_cost = 0.5,
                                           .is_right_packed = true})),
        patch_(kernels_, conv.sliding, PatchLayout::channel_vectors,
               with_channels(tiling_.in_outputs(box_), inputs_)) {}

  std::optional<Packing> packing() const override {
    return Packing{1,
                   tiling_.points() * point_bytes_ + direct_.packing().value_or(Packing{}).bytes};
  }

  void pack(std::byte* memory) const override {
    const std::int64_t count = round_up(inputs_ * outputs_, kernels_.lanes);
    const Scratch taps(tap_count * count * kernels_.item);
    conv_.copy_weights(taps.as<std::byte>(), 1, outputs_, count);
    parallel_for(tiling_.points(), [&](std::int64_t point) {
      const Scratch matrix(count * kernels_.item);
      const auto shares = tiling_.tap_shares(point);
      StepTable offsets;
      kernels_.fold({.kind = Fold::Kind::weigh_taps,
                     .positions = count / kernels_.lanes,
                     .source = taps.as<void>(),
                     .source_step = kernels_.lanes,
                     .taps = offsets.of(count, tap_count),
                     .tap_count = tap_count,
                     .weights = shares.data(),
                     .out = matrix.as<void>(),
                     .out_step = kernels_.lanes});
      linear::pack(kernels_, {matrix.as<std::byte>(), float32, matrix_steps(outputs_, 1)}, inputs_,
                   outputs_, memory + point * point_bytes_);
    });
    direct_.pack(memory + tiling_.points() * point_bytes_);
  }

  void run(const std::byte* packed) override {
    const Boxes boxes(total_, box_);
    std::atomic<bool> is_finite = true;
    parallel_for(boxes.count(), [&](std::int64_t task) {
      if (is_finite && !run_box(boxes[task], packed)) is_finite = false;
    });
    if (!is_finite) direct_.run(packed + tiling_.points() * point_bytes_);
  }

 private:
  bool run_box(const Box& box, const std::byte* packed) const {
    const std::int64_t tiles = position_count(box.sizes);
    // With the spare lanes, which are products with zero weights.
    const Points products(kernels_, tiling_, tiles,
                          round_up(box.sizes[channel_axis], kernels_.lanes));
    multiply(box, packed, products);

    PerAxis sizes = tiling_.in_outputs(box.sizes);
    const std::int64_t row = products.channels * sizes[width_axis];
    const PerAxis steps{row * sizes[height_axis], 1, 0, row, products.channels};
    const Scratch values(steps[image_axis] * sizes[image_axis] * kernels_.item);
    bool is_finite = true;
    products.for_each_row(box.sizes, values, steps, [&](const WinogradRow& tile_row) {
      is_finite = is_finite && transforms_.from_points(tile_row);
    });
    if (!is_finite) return false;

    const PerAxis first = tiling_.in_outputs(box.first);
    for (const GridAxis axis : {height_axis, width_axis}) {
      sizes[axis] = std::min(sizes[axis], conv_.sliding.output_sizes[axis] - first[axis]);
    }
    conv_.results.store(conv_.results.offsets_of(first), sizes, values.as<std::byte>(), steps);
    return true;
  }

  void read_inputs(const Box& box, const Points& points) const {
    const Scratch image(patch_.bytes());
    patch_.fill({with_channels(tiling_.in_outputs(box.first), 0),
                 with_channels(tiling_.in_outputs(box.sizes), inputs_)},
                0, image.as<std::byte>());
    points.for_each_row(box.sizes, image, patch_.steps(), transforms_.to_points);
  }

  void multiply(const Box& box, const std::byte* packed, const Points& products) const {
    const std::int64_t tiles = position_count(box.sizes);
    const Points points(kernels_, tiling_, tiles, inputs_);
    read_inputs(box, points);
    const Scratch rows(tiles * 8);
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      rows.as<std::int64_t>()[tile] = tile * points.tile_step;
    }
    StepTable left_depths;
    StepTable right_depths;
    const std::int64_t block = block_depth(inputs_);
    for (std::int64_t point = 0; point < tiling_.points(); ++point) {
      for (std::int64_t k = 0; k < inputs_; k += block) {
        const Panels panels =
            packed_layout(kernels_, inputs_, outputs_, packed + point * point_bytes_)
                .from(kernels_, k, box.first[channel_axis]);
        kernels_.multiply({.rows = tiles,
                           .columns = products.channels,
                           .depth = std::min(block, inputs_ - k),
                           .left = points.of(point) + k,
                           .left_rows = rows.as<std::int64_t>(),
                           .left_depths = left_depths.of(1, block),
                           .right = panels.data,
                           .right_panel_step = panels.panel_step,
                           .right_depths = right_depths.of(panels.row_step, block),
                           .addend = {k > 0 ? products.of(point) : nullptr, products.tile_step, 1},
                           .out = products.of(point),
                           .out_row_step = products.tile_step,
                           .has_runs = true,
                           .is_right_cold = true});
      }
    }
  }

  const Convolution& conv_;
  const Kernels& kernels_;
  Tiling tiling_;
  WinogradKernels transforms_;
  Routine& direct_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  std::int64_t point_bytes_;
  /// All the tiles, and those that a task computes.
  PerAxis total_;
  PerAxis box_;
  Patch patch_;
};

}  // namespace

bool suits_winograd(const Convolution& conv) {
  const Sliding& sliding = conv.sliding;
  const auto is_plain = [&](GridAxis axis) {
    return sliding.taps[axis] == 3 && sliding.stride[axis] == 1 && sliding.dilation[axis] == 1;
  };
  // Few channels leave the transforms as the main cost, and few tiles the fetching of the weights.
  const Tiling small{2};
  const std::int64_t tiles = position_count(small.in_tiles(sliding.output_sizes));
  return conv.kernels.type == float32 && conv.groups == 1 && is_plain(height_axis) &&
         is_plain(width_axis) && sliding.taps[depth_axis] == 1 &&
         sliding.output_sizes[depth_axis] == 1 &&
         std::min(conv.group_inputs(), conv.group_outputs()) >= 48 && tiles >= 24 &&
         3 * tiles * small.points() <= 2 * position_count(sliding.output_sizes) * tap_count;
}

void with_winograd_routine(const Convolution& conv, const UseRoutine& use) {
  Results direct_results = conv.results;
  const Convolution direct_conv{conv.kernels, conv.sliding,      direct_results,
                                conv.weights, conv.weight_sizes, conv.groups};
  with_wide_routine(direct_conv, true, [&](Routine& direct) {
    WinogradConvolution routine(conv, direct);
    use(routine);
  });
}

}  // namespace treadle::detail::cpu::linear
