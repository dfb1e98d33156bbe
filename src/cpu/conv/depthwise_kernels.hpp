// One row of a float32 depthwise convolution whose channels come last. Distances are in elements.
#pragma once

#include <cstdint>

namespace treadle::detail::cpu::linear {

struct DepthwiseRow {
  std::int64_t outputs = 0;
  /// At least a vector of them.
  std::int64_t channels = 0;

  /// For each row of the window, a row of the image, or null for one in the padding.
  const float* const* rows = nullptr;
  std::int64_t row_count = 0;
  std::int64_t width = 0;
  std::int64_t padding = 0;
  std::int64_t pixel_step = 0;

  /// For each tap, one for each channel.
  const float* weights = nullptr;
  std::int64_t tap_step = 0;
  /// Optional.
  const float* bias = nullptr;
  bool rectifies = false;

  float* out = nullptr;
  std::int64_t out_step = 0;
};

using DepthwiseKernel = void (*)(const DepthwiseRow& row);

/// For a window with that width and stride along the row. Null unless they are common ones.
DepthwiseKernel depthwise_kernel(std::int64_t taps, std::int64_t stride);

}  // namespace treadle::detail::cpu::linear
