// Spreads packed 3 by 3 weights into Winograd's points.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/conv/conv.hpp"
#include "cpu/conv/winograd_tiling.hpp"
#include "cpu/linear/blocking.hpp"

namespace treadle::detail::cpu::linear {

inline constexpr std::int64_t plane_taps = 9;

/// A block of the weights, at one of their taps along the depth.
struct WeightBlock {
  std::int64_t plane;
  std::int64_t first_input;
  std::int64_t inputs;
  std::int64_t first_output;
  std::int64_t outputs;
};

/// For each point, a packed matrix of input by output channels.
struct WeightPoints {
  /// An odd number of cache lines apart, so that the points fall in different sets.
  static std::int64_t bytes_each(const Kernels& kernels, std::int64_t rows, std::int64_t columns) {
    return packed_bytes(kernels, rows, columns) | 64;
  }

  Panels of(std::int64_t point) const {
    return {first.data + point * point_bytes, first.row_step, first.panel_step};
  }

  Panels first;
  std::int64_t point_bytes;
};

class WeightSpreader {
 public:
  /// `packed` is from a wide routine that keeps its taps together.
  WeightSpreader(const Convolution& conv, const Tiling& tiling, const std::byte* packed);

  /// Works out one pair of lines of a block's points, as the first of `points`.
  void spread(const WeightBlock& block, std::int64_t pair, const WeightPoints& points) const;

  /// Works out every point, on all threads, into `shared_bytes` of memory.
  void share(std::byte* memory);
  std::int64_t shared_bytes() const;
  WeightPoints shared_points_of(const WeightBlock& block) const;

  /// The part of the next block's taps to fetch while `point` is multiplied. Blocks go through the
  /// output channels of `box`, and then on to later inputs.
  Upcoming later_taps(const Box& box, WeightBlock block, std::int64_t point) const;

 private:
  Panels taps_of(const WeightBlock& block) const;

  const Kernels& kernels_;
  Tiling tiling_;
  WinogradKernels transforms_;
  /// The taps along the depth.
  std::int64_t planes_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  Panels taps_;
  WeightPoints shared_;
};

}  // namespace treadle::detail::cpu::linear
