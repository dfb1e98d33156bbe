// Convolution as a product whose rows are output positions and whose columns are output channels.
// The micro-kernel reads each window from a patch through its tables, so no window is ever copied.
// The weights are the packed operand, and are summed in the order that they have in memory, or if
// they are packed once, in the order of the image.
#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/conv/conv.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The weights as a matrix with one column for each output channel.
struct WeightMatrix {
  Grid grid;
  /// Whether its rows run through the input channels for each tap, and not the other way round.
  bool has_channels_inside = false;
};

/// Nothing if no one step leads through the input channels and taps in a suitable order.
std::optional<WeightMatrix> view_as_matrix(const Convolution& conv,
                                           std::optional<bool> channels_inside) {
  const auto rotated = [](const PerAxis& values, bool has_channels_inside) {
    return has_channels_inside ? PerAxis{values[2], 0, values[3], values[4], values[1]}
                               : PerAxis{values[1], 0, values[2], values[3], values[4]};
  };
  for (const bool inside : {false, true}) {
    const auto step =
        position_step(rotated(conv.weight_sizes, inside), rotated(conv.weights.steps, inside));
    if (!step || channels_inside == !inside) continue;
    const PerAxis steps = matrix_steps(*step, conv.weights.steps[image_axis]);
    return WeightMatrix{{conv.weights.data, conv.weights.dtype, steps}, inside};
  }
  return std::nullopt;
}

class WideConvolution final : public Routine {
 public:
  /// Without `channels_inside`, either order of the weights will do.
  WideConvolution(const Convolution& conv, bool has_constant_weights,
                  std::optional<bool> channels_inside)
      : conv_(conv),
        kernels_(conv.kernels),
        weights_(view_as_matrix(conv, channels_inside)),
        has_channels_inside_(weights_ ? weights_->has_channels_inside
                                      : channels_inside.value_or(conv.sliding.is_channels_last())),
        has_constant_weights_(has_constant_weights),
        block_depth_(block_depth(conv.depth())),
        total_(with_channels(conv.sliding.output_sizes, conv.group_outputs())),
        box_(choose_product_box(
            kernels_, {.sizes = total_,
                       .depth = conv.depth(),
                       .block_depth = block_depth_,
                       .copies = conv.groups,
                       .max_rows = max_rows(),
                       // A pixel is copied into the patch once for all its taps.
                       .left_cost = 0.05 + 1.0 / static_cast<double>(conv.sliding.tap_count()),
                       .right_cost = 0.5,
                       .is_right_packed = has_constant_weights})),
        patch_(kernels_, conv.sliding,
               conv.sliding.is_channels_last() ? PatchLayout::interleaved : PatchLayout::planes,
               with_channels(box_, conv.group_inputs())) {
    conv.results.fuse_into_products(conv.sliding.output_sizes);
    const std::vector<std::int64_t> taps = patch_.tap_offsets();
    const std::int64_t channels = conv.group_inputs();
    const std::int64_t tap_count = conv.sliding.tap_count();
    depths_.resize(static_cast<std::size_t>(conv.depth()));
    for (std::int64_t tap = 0; tap < tap_count; ++tap) {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        depths_[channel * channel_rows() + tap * tap_rows()] =
            channel * patch_.steps()[channel_axis] + taps[tap];
      }
    }
  }

  std::optional<Packing> packing() const override {
    if (!has_constant_weights_) return std::nullopt;
    const PackedForm form =
        has_channels_inside_ ? PackedForm::channels_inside : PackedForm::taps_inside;
    return Packing{1, conv_.groups * group_bytes(), conv_.packed_form(form)};
  }

  void pack(std::byte* memory) const override {
    const auto pack_groups = [&](const Grid& matrix) {
      pack_shared(kernels_, matrix, conv_.depth(), conv_.group_outputs(), memory, conv_.groups,
                  conv_.group_outputs() * matrix.steps[channel_axis]);
    };
    if (weights_) return pack_groups(weights_->grid);
    const Scratch copy(conv_.weight_sizes[image_axis] * conv_.depth() * kernels_.item);
    pack_groups(copy_as_matrix(copy.as<std::byte>()));
  }

  void run(const std::byte* packed) override {
    std::optional<Scratch> memory;
    if (packed == nullptr && packs_ahead()) {
      pack(memory.emplace(conv_.groups * group_bytes()).as<std::byte>());
      packed = memory->as<std::byte>();
    }
    const Boxes boxes(total_, box_);
    parallel_for(conv_.groups * boxes.count(), [&](std::int64_t task) {
      run_box(task / boxes.count(), boxes[task % boxes.count()], packed);
    });
  }

 private:
  // How many rows of the weight matrix lie between neighbouring input channels, and taps.
  std::int64_t channel_rows() const { return has_channels_inside_ ? 1 : conv_.sliding.tap_count(); }
  std::int64_t tap_rows() const { return has_channels_inside_ ? conv_.group_inputs() : 1; }

  /// On all threads, each of which reads whole stretches of the weights' memory.
  Grid copy_as_matrix(std::byte* memory) const {
    const PerAxis& sizes = conv_.weight_sizes;
    const PerAxis& steps = conv_.weights.steps;
    // A transposed convolution's filters lie inside its input channels.
    const bool has_filters_inside = std::abs(steps[image_axis]) < std::abs(steps[channel_axis]);
    const std::int64_t row = has_filters_inside ? sizes[image_axis] : 1;
    const std::int64_t column = has_filters_inside ? 1 : conv_.depth();
    const std::int64_t tap = tap_rows() * row;
    const PerAxis to{column, channel_rows() * row, tap * sizes[width_axis] * sizes[height_axis],
                     tap * sizes[width_axis], tap};
    PerAxis part = sizes;
    const GridAxis outer = has_filters_inside ? channel_axis : image_axis;
    const std::int64_t line = sizes[image_axis] * conv_.depth() / sizes[outer];
    part[outer] = std::max<std::int64_t>(2048 / line, 1);
    const Boxes parts(sizes, part);
    parallel_for(parts.count(), [&](std::int64_t task) {
      const Box box = parts[task];
      copy_grid(kernels_, conv_.weights.from(box.first), box.sizes,
                memory + offset_of(box.first, to) * kernels_.item, to);
    });
    return {memory, kernels_.type, matrix_steps(row, column)};
  }

  /// Otherwise each task packs the blocks that it needs, which then never leave its cache.
  bool packs_ahead() const {
    return !weights_ || Boxes(with_channels(total_, 1), box_).count() >= 4;
  }

  std::int64_t group_bytes() const {
    return packed_bytes(kernels_, conv_.depth(), conv_.group_outputs());
  }

  /// Enough to pay for fetching the weights, while the sums stay in the cache beside them. Shallow
  /// weights are there already.
  std::int64_t max_rows() const {
    constexpr std::int64_t fewest = 256;
    if (conv_.depth() <= max_block_depth / 2) return fewest;
    const std::int64_t columns = std::min<std::int64_t>(conv_.group_outputs(), 256);
    return std::clamp<std::int64_t>(level2_cache_bytes() / 4 / (columns * kernels_.item), fewest,
                                    1024);
  }

  void list_rows(const PerAxis& sizes, std::int64_t* rows) const {
    for (PerAxis at{}; at[image_axis] < sizes[image_axis]; ++at[image_axis]) {
      for (at[depth_axis] = 0; at[depth_axis] < sizes[depth_axis]; ++at[depth_axis]) {
        for (at[height_axis] = 0; at[height_axis] < sizes[height_axis]; ++at[height_axis]) {
          const std::int64_t first = offset_of(at, patch_.steps());
          for (std::int64_t x = 0; x < sizes[width_axis]; ++x) {
            *rows++ = first + x * patch_.steps()[width_axis];
          }
        }
      }
    }
  }

  void run_box(std::int64_t group, const Box& box, const std::byte* packed) const {
    const std::int64_t item = kernels_.item;
    const std::int64_t rows = position_count(box.sizes);
    const std::int64_t columns = box.sizes[channel_axis];
    const std::int64_t channel = group * conv_.group_outputs() + box.first[channel_axis];
    const std::int64_t panel_bytes = packed ? 0 : packed_bytes(kernels_, block_depth_, columns);
    std::int64_t sums_step = padded_row(kernels_, columns);
    const Scratch memory(patch_.bytes() + panel_bytes + rows * sums_step * item);
    const Scratch row_offsets(rows * 8);
    std::byte* const source = memory.as<std::byte>();
    std::byte* const panel_memory = source + patch_.bytes();
    std::byte* sums = panel_memory + panel_bytes;

    const Results& results = conv_.results;
    const PerSlot offsets = results.offsets_of(with_channels(box.first, channel));
    const auto out_step = position_step(box.sizes, results.out_steps());
    if (out_step && results.out_steps()[channel_axis] == 1 && results.place_in_output(offsets)) {
      sums = results.place_in_output(offsets);
      sums_step = *out_step;
    }

    patch_.fill({with_channels(box.first, group * conv_.group_inputs()),
                 with_channels(box.sizes, conv_.group_inputs())},
                0, source);
    list_rows(box.sizes, row_offsets.as<std::int64_t>());
    StepTable right_depths;
    for (std::int64_t k = 0; k < conv_.depth(); k += block_depth_) {
      const std::int64_t depth = std::min(block_depth_, conv_.depth() - k);
      const Panels panels =
          packed ? packed_layout(kernels_, conv_.depth(), conv_.group_outputs(),
                                 packed + group * group_bytes())
                       .from(kernels_, k, box.first[channel_axis])
                 : linear::pack(kernels_, weights_->grid.from(matrix_steps(k, channel)), depth,
                                columns, panel_memory);
      Product product{.rows = rows,
                      .columns = columns,
                      .depth = depth,
                      .left = source,
                      .left_rows = row_offsets.as<std::int64_t>(),
                      .left_depths = depths_.data() + k,
                      .right = panels.data,
                      .right_panel_step = panels.panel_step,
                      .right_depths = right_depths.of(panels.row_step, depth),
                      .out = sums,
                      .out_row_step = sums_step,
                      .has_runs = channel_rows() == 1 && patch_.steps()[channel_axis] == 1 &&
                                  conv_.group_inputs() % depth_run == 0,
                      .has_even_panels = true,
                      .is_right_cold = packed != nullptr,
                      .is_out_cold = k == 0 || k + depth == conv_.depth()};
      if (packed != nullptr && k + depth < conv_.depth()) {
        product.upcoming = panels.from(kernels_, depth, 0).start(kernels_, depth, columns);
      }
      results.set_terms(product, offsets, k == 0, k + depth == conv_.depth());
      kernels_.multiply(product);
    }
    const std::int64_t row = sums_step * box.sizes[width_axis];
    const std::int64_t plane = row * box.sizes[height_axis];
    results.store(offsets, box.sizes, sums,
                  {plane * box.sizes[depth_axis], 1, plane, row, sums_step});
  }

  const Convolution& conv_;
  const Kernels& kernels_;
  std::optional<WeightMatrix> weights_;
  bool has_channels_inside_;
  bool has_constant_weights_;
  std::int64_t block_depth_;
  /// The output of one group, and the part of it that a task computes.
  PerAxis total_;
  PerAxis box_;
  Patch patch_;
  /// Where in a window each row of the weight matrix applies.
  std::vector<std::int64_t> depths_;
};

}  // namespace

std::unique_ptr<Routine> make_wide_routine(const Convolution& conv, bool has_constant_weights,
                                           bool keeps_taps_together) {
  std::optional<bool> channels_inside;
  if (has_constant_weights && conv.sliding.is_channels_last()) channels_inside = true;
  if (keeps_taps_together) channels_inside = false;
  return std::make_unique<WideConvolution>(conv, has_constant_weights, channels_inside);
}

}  // namespace treadle::detail::cpu::linear
