// The vector kernels behind matmul, convolution and pooling. They know no tensors: each takes
// addresses, and distances that are counted in elements of one compute type.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu::linear {

/// The rows of a register tile, on every instruction set.
inline constexpr std::int64_t tile_rows = 6;

/// A matrix to add to a product, if `data` is set. `column_step` is 0 or 1.
struct Addend {
  const void* data = nullptr;
  std::int64_t row_step = 0;
  std::int64_t column_step = 0;
};

/// The steps along the depth that the micro-kernel unrolls.
inline constexpr std::int64_t depth_run = 8;

/// Memory that is only ever prefetched, so it may lie anywhere.
struct Upcoming {
  const std::byte* data = nullptr;
  std::int64_t bytes = 0;
  /// Whether only the first half of each 256 bytes is wanted.
  bool is_halved = false;
};

/// out = left * right + addend + residual, each element summed in the order of the depth.
///
/// Tables say where the operands lie, so that either can be a packed block, a matrix as the user
/// holds it, or the windows of an image.
struct Product {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;

  /// Element (row, k) is at `left_rows[row] + left_depths[k]`.
  const void* left = nullptr;
  const std::int64_t* left_rows = nullptr;
  const std::int64_t* left_depths = nullptr;

  /// Row k of panel p starts at `p * right_panel_step + right_depths[k]`. It is read in whole
  /// vectors, even past the last column.
  const void* right = nullptr;
  std::int64_t right_panel_step = 0;
  const std::int64_t* right_depths = nullptr;

  /// It may be `out` itself.
  Addend addend{};
  void* out = nullptr;
  std::int64_t out_row_step = 0;

  // For floats only.
  /// Added last. Its `column_step` is 1.
  Addend residual{};
  /// Whether what is not above zero becomes zero. NaN stays.
  bool rectifies = false;

  // The rest change only the speed.
  /// Whether each `depth_run` elements of a left row lie side by side, and whether the rows of a
  /// panel are evenly spaced. Each saves looking in a table.
  bool has_runs = false;
  bool has_even_panels = false;
  /// Which operands are probably not in this core's caches. A cold `left` has evenly spaced rows,
  /// and a cold `right` is packed.
  bool is_left_cold = false;
  bool is_right_cold = false;
  bool is_out_cold = false;
  /// What the caller will read next.
  Upcoming upcoming{};
};

/// Memory that will be wanted next, which a kernel prefetches while it computes. It may run past
/// the end of a buffer.
struct Lookahead {
  const std::byte* data = nullptr;
  /// For each vector of results.
  std::int64_t bytes = 0;
};

/// Combines the vectors at `source + taps[t]`, lane by lane, at each of several positions.
struct Fold {
  enum class Kind : std::uint8_t {
    /// The sum of each tap times `weights[t]`, plus `bias[0]`.
    weigh_taps,
    /// The sum of each tap times `weights[t * weight_step + lane]`, plus `bias[lane]`.
    weigh_lanes,
    sum,
    /// NaN wins. It is the only kind for integers.
    max,
  };

  Kind kind = Kind::sum;
  std::int64_t positions = 1;
  /// The vectors that lie side by side at each position.
  std::int64_t vectors = 1;

  const void* source = nullptr;
  std::int64_t source_step = 0;
  const std::int64_t* taps = nullptr;
  std::int64_t tap_count = 0;

  const void* weights = nullptr;
  std::int64_t weight_step = 0;
  /// Optional.
  const void* bias = nullptr;
  /// Optional, for `sum`: one vector for each position.
  const void* divisors = nullptr;

  /// For `sum` and `max`: whether what `out` holds is one more tap.
  bool accumulates = false;
  void* out = nullptr;
  std::int64_t out_step = 0;

  std::array<Lookahead, 2> lookaheads{};
};

/// Copies planes of rows, each row from every `from_column`-th element (1 or 2) into a gapless run.
struct RowCopy {
  std::int64_t planes = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  const void* from = nullptr;
  std::int64_t from_plane = 0;
  std::int64_t from_row = 0;
  std::int64_t from_column = 1;
  void* to = nullptr;
  std::int64_t to_plane = 0;
  std::int64_t to_row = 0;
};

/// The points of Winograd's F(4x4, 3x3) besides 0 and infinity are plus and minus these two. They
/// are exact in binary, and near to each other's inverse, which keeps the rounding errors small.
inline constexpr float winograd_near = 0.625F;
inline constexpr float winograd_far = 1.5F;

/// One row of float32 tiles, on their way into or out of Winograd's points. A tile is a square of
/// outputs with a side of 2 or 4. Its inputs, and its points, are a square whose side is 2 more.
struct WinogradRow {
  std::int64_t tiles = 0;
  /// They lie side by side, and are read and written in whole vectors.
  std::int64_t channels = 0;
  float* image = nullptr;
  std::int64_t row_step = 0;
  std::int64_t column_step = 0;
  float* points = nullptr;
  std::int64_t point_step = 0;
  std::int64_t tile_step = 0;
};

/// Part of a panel of 3 by 3 weights, on its way into two lines of Winograd's points.
struct WinogradWeights {
  std::int64_t rows = 0;
  /// They are read and written in whole vectors.
  std::int64_t columns = 0;
  /// The lines are twice this, and the next.
  std::int64_t pair = 0;
  const float* taps = nullptr;
  std::int64_t taps_row_step = 0;
  std::int64_t tap_step = 0;
  /// Of the first of those lines' points.
  float* points = nullptr;
  std::int64_t points_row_step = 0;
  std::int64_t point_step = 0;
};

/// Raises each pixel's peak to the largest magnitude among its channels. A NaN may give any peak.
struct PeakRow {
  std::int64_t pixels = 0;
  /// They lie side by side, and are read in whole vectors.
  std::int64_t channels = 0;
  const float* image = nullptr;
  std::int64_t pixel_step = 0;
  float* peaks = nullptr;
};

struct WinogradKernels {
  void (*raise_peaks)(const PeakRow& row);
  void (*spread_weights)(const WinogradWeights& weights);
  void (*to_points)(const WinogradRow& row);
  /// False if an output is infinite or NaN.
  bool (*from_points)(const WinogradRow& row);
};

struct ProductKernels {
  std::int64_t lanes;
  /// The columns of a register tile, and so of a panel.
  std::int64_t panel_width;
  void (*multiply)(const Product& product);
};

struct WindowKernels {
  void (*fold)(const Fold& fold);
  void (*copy_rows)(const RowCopy& copy);
};

ProductKernels product_kernels(DType compute);
WindowKernels window_kernels(DType compute);
WinogradKernels winograd_kernels(std::int64_t side);

/// The kernels for one compute type on this CPU.
struct Kernels : ProductKernels, WindowKernels {
  explicit Kernels(DType compute)
      : ProductKernels(product_kernels(compute)),
        WindowKernels(window_kernels(compute)),
        type(compute),
        item(static_cast<std::int64_t>(itemsize(compute))) {}

  DType type;
  /// Bytes per element.
  std::int64_t item;
};

}  // namespace treadle::detail::cpu::linear
