// The two passes of a Resize, over rows of one compute type. Distances count elements.
#pragma once

#include <cstdint>

#include "core/resize_taps.hpp"

namespace treadle::detail::cpu {

/// The vertical pass: one row of results, as a weighted sum of rows.
struct RowBlend {
  const void* source = nullptr;
  /// Where each of the `taps` rows starts.
  const std::int64_t* offsets = nullptr;
  const double* weights = nullptr;
  std::int64_t taps = 0;
  void* out = nullptr;
  std::int64_t length = 0;
};

/// The width's taps for each element of a piece of a row, a vector of elements at a time. The
/// offsets are integers as wide as the compute type.
struct LaneTaps {
  /// For each vector, the lowest of its elements' first taps.
  const std::int64_t* starts = nullptr;
  /// For each element, its first tap's distance from that.
  const void* offsets = nullptr;
  /// (vectors, taps, lanes)
  const void* weights = nullptr;
  /// No offset is as large as this.
  std::int64_t spread = 0;
};

/// The horizontal pass, over rows whose pixels have `channels` elements side by side.
struct RowResize {
  std::int64_t rows = 0;
  std::int64_t channels = 1;
  /// It starts at input pixel `first_input`. With `lanes`, every row may be read for `taps.width`
  /// pixels and two vectors beyond its end.
  const void* source = nullptr;
  std::int64_t source_step = 0;
  std::int64_t first_input = 0;
  void* out = nullptr;
  std::int64_t out_step = 0;
  std::int64_t first_output = 0;
  std::int64_t outputs = 0;
  const AxisTaps* taps = nullptr;
  /// If set, vectors run along the row, and not along the channels of each pixel.
  const LaneTaps* lanes = nullptr;
};

struct ResizeKernels {
  std::int64_t lanes;
  void (*blend_rows)(const RowBlend& blend);
  void (*resize_rows)(const RowResize& job);
};

/// For float32 or float64.
ResizeKernels resize_kernels(DType compute);

}  // namespace treadle::detail::cpu
