// Strided blocks of up to five axes, and copies between them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/shapes.hpp"
#include "core/types.hpp"
#include "cpu/linear/kernels.hpp"

namespace treadle::detail::cpu::linear {

/// One number for each axis of a batch of images. A matrix has its rows along the width and its
/// columns along the channels.
using PerAxis = std::array<std::int64_t, 5>;
enum GridAxis : std::uint8_t { image_axis, channel_axis, depth_axis, height_axis, width_axis };

constexpr PerAxis matrix_sizes(std::int64_t rows, std::int64_t columns) {
  return {1, columns, 1, 1, rows};
}
/// It serves for an index too.
constexpr PerAxis matrix_steps(std::int64_t row, std::int64_t column) {
  return {0, column, 0, 0, row};
}

constexpr PerAxis with_channels(PerAxis values, std::int64_t channels) {
  values[channel_axis] = channels;
  return values;
}

/// The elements in each channel.
constexpr std::int64_t position_count(const PerAxis& sizes) {
  return sizes[image_axis] * sizes[depth_axis] * sizes[height_axis] * sizes[width_axis];
}

constexpr std::int64_t offset_of(const PerAxis& index, const PerAxis& steps) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * steps[axis];
  return offset;
}

/// The values for a tensor's two leading and its spatial axes, with `missing` for absent ones.
PerAxis per_axis(const Dims& dims, std::int64_t missing);

/// The step from each position to the next in row-major order, if it is always the same.
std::optional<std::int64_t> position_step(const PerAxis& sizes, const PerAxis& steps);

/// The axes that are longer than 1, from the longest step to the shortest.
FixedVector<std::size_t, 5> memory_order(const PerAxis& sizes, const PerAxis& steps);

/// Elements to read.
struct Grid {
  const std::byte* data = nullptr;
  DType dtype = float32;
  PerAxis steps{};

  Grid from(const PerAxis& index) const {
    return {data + offset_of(index, steps) * item_bytes(dtype), dtype, steps};
  }
};

/// Copies a block, and widens it to the kernels' type.
void copy_grid(const Kernels& kernels, const Grid& from, const PerAxis& sizes, std::byte* to,
               const PerAxis& to_steps);

/// `element` is the bits of one value, and `bytes` a multiple of 64.
void fill_with(const Kernels& kernels, std::uint64_t element, std::byte* memory,
               std::int64_t bytes);

/// A part of a grid.
struct Box {
  PerAxis first{};
  PerAxis sizes{};
};

/// Cuts a grid into boxes of one size, but for smaller ones at the far ends.
class Boxes {
 public:
  Boxes(const PerAxis& total, const PerAxis& sizes);

  std::int64_t count() const { return position_count(counts_) * counts_[channel_axis]; }
  /// In row-major order.
  Box operator[](std::int64_t number) const;

 private:
  PerAxis total_;
  PerAxis sizes_;
  PerAxis counts_{};
};

/// The size of the equal parts, as few as can be, that cut `size` into pieces of at most `limit`.
constexpr std::int64_t even_part(std::int64_t size, std::int64_t limit) {
  return size <= limit ? size : ceil_div(size, ceil_div(size, limit));
}

}  // namespace treadle::detail::cpu::linear
