// How Hopper's tensor memory accelerator (TMA) sees a tensor.
#pragma once

#include <array>
#include <optional>

#include "core/shapes.hpp"
#include "treadle/dims.hpp"

namespace treadle::detail::gpu {

/// Of 16-bit elements, with the packed axis first. Each copy brings rows of 64 values into shared
/// memory, swizzled as `wgmma` reads them, and with zeros for what lies outside `sizes`.
struct TensorMap {
  static constexpr std::int64_t row_length = 64;

  /// In im2col mode, the axes are channels, width, height and images, and a row is a pixel. The
  /// pixels are the first corners of a convolution's windows, in row-major order.
  struct Windows {
    /// The first corner, and how far the last one lies past the image's last pixel.
    std::array<int, 2> first{};
    std::array<int, 2> overhang{};
    std::array<int, 2> stride{};
  };

  /// At most five.
  Dims sizes{};
  /// In elements. The first is 1, and the others are multiples of 8, and not negative.
  Strides strides{};
  /// Of one copy, at most 256. Without `windows`, they lie along the second axis.
  std::int64_t rows = 1;
  std::optional<Windows> windows{};
};

/// Of a batch of matrices, each of `lines` packed lines. The last axis steps by 8 elements, so that
/// any batch's offset is a position on it.
inline TensorMap map_of_matrices(std::int64_t line_length, std::int64_t lines,
                                 std::int64_t line_stride, const Extent& batch_offsets) {
  return {{line_length, lines, (batch_offsets.last - 1) / 8 + 1}, {1, line_stride, 8}};
}

}  // namespace treadle::detail::gpu
