// QuantizedMatmul and Dequantize. No task shares a sum with another, so threads change no bit.
#include "cpu/linear/blocking.hpp"
#include "cpu/linear/results.hpp"
#include "cpu/primitives.hpp"
#include "cpu/quantized/kernels.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace quantized {

Weights::Weights(const Call& call, const BlockFormat& format)
    : format(format),
      tiles(call.inputs[codes_slot].shape()[0]),
      blocks(call.inputs[codes_slot].shape()[1]),
      codes(data_of<std::uint32_t>(call.inputs[codes_slot])),
      scale_type(call.inputs[scales_slot].dtype()),
      scales(data_of(call.inputs[scales_slot])),
      scale_count(call.inputs[scales_slot].shape()[1]) {
  if (!format.has_factors) return;
  factors = data_of<std::int8_t>(call.inputs[factors_slot]);
  factor_count = call.inputs[factors_slot].shape()[1];
}

namespace {

/// Takes float32 results through the epilogue of a call whose output is a matrix.
class MatrixResults {
 public:
  explicit MatrixResults(const Call& call) : results_(call, kernels_, steps_of(call)) {}

  const linear::Kernels& kernels() const { return kernels_; }

  void store(std::int64_t row, std::int64_t column, std::int64_t rows, std::int64_t columns,
             const float* values, std::int64_t row_step) const {
    results_.store(results_.offsets_of(linear::matrix_steps(row, column)),
                   linear::matrix_sizes(rows, columns), reinterpret_cast<const std::byte*>(values),
                   linear::matrix_steps(row_step, 1));
  }

 private:
  static linear::SlotSteps steps_of(const Call& call) {
    linear::SlotSteps steps{};
    steps[linear::width_axis] = steps_along(plan_output_axes(call, 0, 1), 0);
    steps[linear::channel_axis] = steps_along(plan_output_axes(call, 1, 2), 0);
    return steps;
  }

  linear::Kernels kernels_{float32};
  linear::Results results_;
};

/// Calls `body(first, last)` for runs of [0, count), each worth a task of its own.
template <class Body>
void parallel_runs(std::int64_t count, std::int64_t cycles_each, const Body& body) {
  constexpr std::int64_t cycles_per_task = 16000;
  const std::int64_t run = ceil_div(cycles_per_task, cycles_each);
  parallel_for(ceil_div(count, run),
               [&](std::int64_t task) { body(task * run, std::min(count, (task + 1) * run)); });
}

class BlockProduct {
 public:
  BlockProduct(const Call& call, const BlockFormat& format)
      : x_(call.inputs[0]),
        columns_(call.out.shape()[1]),
        weights_(call, format),
        kernels_(kernels_for(format, x_.shape()[0])),
        results_(call) {}

  void run() const {
    // A band's rounded activations are read again for each strip, from the level 2 cache.
    constexpr std::int64_t fewest_rows = 64;
    constexpr std::int64_t most_rows = 256;
    const std::int64_t row_bytes = weights_.blocks * std::int64_t{sizeof(RoundedBlock)};
    const std::int64_t limit =
        std::clamp(linear::level2_cache_bytes() / 2 / row_bytes, fewest_rows, most_rows);
    const std::int64_t rows = x_.shape()[0];
    const std::int64_t band = std::min(rows, round_up(linear::even_part(rows, limit), 4));
    const Scratch rounded(band * row_bytes);
    for (std::int64_t row = 0; row < rows; row += band) {
      round_band(row, std::min(band, rows - row), rounded.as<RoundedBlock>());
      rows == 1 ? multiply_row(rounded.as<RoundedBlock>())
                : multiply_band(row, std::min(band, rows - row), rounded.as<RoundedBlock>());
    }
  }

 private:
  void round_band(std::int64_t first_row, std::int64_t rows, RoundedBlock* rounded) const {
    const std::int64_t depth = x_.shape()[1];
    const std::int64_t padded = weights_.blocks * block_depth;
    const linear::Grid grid{data_of(x_), x_.dtype(),
                            linear::matrix_steps(x_.strides()[0], x_.strides()[1])};
    parallel_runs(rows, padded, [&](std::int64_t first, std::int64_t last) {
      const Scratch line(padded * item_bytes(float32));
      std::fill(line.as<float>() + depth, line.as<float>() + padded, 0.0F);
      for (std::int64_t row = first; row < last; ++row) {
        linear::copy_grid(results_.kernels(), grid.from(linear::matrix_steps(first_row + row, 0)),
                          linear::matrix_sizes(1, depth), line.as<std::byte>(),
                          linear::matrix_steps(0, 1));
        kernels_.round(weights_.format, line.as<float>(), weights_.blocks, rounded + row, rows);
      }
    });
  }

  /// Each thread gets as many tiles, in a few tasks so that the others can help a slow one.
  void multiply_row(const RoundedBlock* rounded) const {
    constexpr double cycles_per_block = 40;
    constexpr std::int64_t tasks_per_thread = 4;
    const std::int64_t threads = linear::threads_for(
        cycles_per_block * static_cast<double>(weights_.tiles * weights_.blocks));
    const std::int64_t tasks =
        threads == 1 ? 1 : std::min(weights_.tiles, tasks_per_thread * threads);
    parallel_for(tasks, [&](std::int64_t task) {
      const std::int64_t first = weights_.tiles * task / tasks;
      const std::int64_t tiles = weights_.tiles * (task + 1) / tasks - first;
      const std::int64_t column = first * tile_rows;
      const Scratch sums(tiles * tile_rows * item_bytes(float32));
      kernels_.multiply({weights_, first, tiles, rounded, 1, 1, sums.as<float>()});
      results_.store(0, column, 1, std::min(tiles * tile_rows, columns_ - column), sums.as<float>(),
                     tiles * tile_rows);
    });
  }

  void multiply_band(std::int64_t first_row, std::int64_t rows, const RoundedBlock* rounded) const {
    constexpr std::int64_t products_per_cycle = 32;
    const std::int64_t strip_cycles =
        (rows + 1) * strip_columns * weights_.blocks * block_depth / products_per_cycle;
    const std::int64_t strips = ceil_div(weights_.tiles, strip_tiles);
    parallel_runs(strips, strip_cycles, [&](std::int64_t first, std::int64_t last) {
      const Scratch sums(rows * strip_columns * item_bytes(float32));
      for (std::int64_t strip = first; strip < last; ++strip) {
        const std::int64_t tile = strip * strip_tiles;
        const std::int64_t column = strip * strip_columns;
        kernels_.multiply({weights_, tile, std::min(strip_tiles, weights_.tiles - tile), rounded,
                           rows, rows, sums.as<float>()});
        results_.store(first_row, column, rows, std::min(strip_columns, columns_ - column),
                       sums.as<float>(), strip_columns);
      }
    });
  }

  const Tensor& x_;
  std::int64_t columns_;
  Weights weights_;
  Kernels kernels_;
  MatrixResults results_;
};

float scale_at(const Weights& weights, std::int64_t place) {
  if (weights.scale_type == float32) return static_cast<const float*>(weights.scales)[place];
  const std::uint16_t bits = static_cast<const std::uint16_t*>(weights.scales)[place];
  return weights.scale_type == float16 ? from_float16_bits(bits) : from_bfloat16_bits(bits);
}

/// Writes whole blocks.
void dequantize_row(const Weights& weights, std::int64_t row, float* values) {
  constexpr std::int64_t smallest_group = 16;
  const BlockFormat& format = weights.format;
  const std::int64_t tile = row / tile_rows;
  const std::int64_t lane = row % tile_rows;
  for (std::int64_t block = 0; block < weights.blocks; ++block) {
    BlockWords words{};
    for (int word = 0; word < format.bits; ++word) {
      words[word] = weights.words_of(tile, block)[word * tile_rows + lane];
    }
    const auto codes =
        std::bit_cast<std::array<std::uint8_t, block_depth>>(unpack_quads(words, format.bits));
    for (std::int64_t start = 0; start < block_depth; start += smallest_group) {
      const std::int64_t k = block * block_depth + start;
      const auto term = [&](std::int64_t shift) {
        const float scale = scale_at(weights, weights.scale_place(tile, k) + shift);
        if (!format.has_factors) return scale;
        return scale * static_cast<float>(weights.factors[weights.factor_place(tile, k) + shift]);
      };
      const float scale = term(lane);
      auto zero_point = static_cast<float>(format.midpoint());
      float minimum = 0;
      switch (format.offset) {
        case BlockFormat::Offset::midpoint: break;
        case BlockFormat::Offset::zero_point: zero_point = term(tile_rows + lane); break;
        case BlockFormat::Offset::minimum: minimum = term(tile_rows + lane); break;
      }
      for (std::int64_t i = 0; i < smallest_group; ++i) {
        values[k + i] = scale * (static_cast<float>(codes[start + i]) - zero_point) - minimum;
      }
    }
  }
}

}  // namespace
}  // namespace quantized

void run(const Call& call, const QuantizedMatmul& matmul) {
  if (quantized::multiply_on_tiles(call, matmul.format)) return;
  quantized::BlockProduct(call, matmul.format).run();
}

void run(const Call& call, const Dequantize& dequantize) {
  const quantized::Weights weights(call, dequantize.format);
  const quantized::MatrixResults results(call);
  const Tensor& positions = call.inputs[0];
  const std::int64_t padded = weights.blocks * quantized::block_depth;
  quantized::parallel_runs(positions.size(), padded, [&](std::int64_t first, std::int64_t last) {
    const Scratch line(padded * item_bytes(float32));
    for (std::int64_t row = first; row < last; ++row) {
      const std::int64_t position = positions.dtype() == int32
                                        ? data_of<std::int32_t>(positions)[row]
                                        : data_of<std::int64_t>(positions)[row];
      quantized::dequantize_row(weights, position, line.as<float>());
      results.store(row, 0, 1, call.out.shape()[1], line.as<float>(), padded);
    }
  });
}

}  // namespace treadle::detail::cpu
