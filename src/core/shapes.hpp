// Arithmetic on shapes, axes and strides. `op` is the operation's name, for messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "treadle/dims.hpp"

namespace treadle::detail {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// The most elements in a tensor. Their bytes, and a sum of a few such sizes, cannot overflow.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 59;

/// Bit i stands for axis i.
using AxisMask = std::uint32_t;
constexpr bool has_axis(AxisMask mask, std::size_t axis) { return ((mask >> axis) & 1U) != 0; }

inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

/// Refuses negative sizes, and sizes whose product could overflow a byte count.
void check_shape(std::string_view op, const Shape& shape);

Dims filled_dims(std::size_t count, std::int64_t value);
/// `dims[first:last]`
Dims slice_dims(const Dims& dims, std::size_t first, std::size_t last);

/// An axis in [-rank, rank), counted from the front.
std::size_t normalize_axis(std::string_view op, std::int64_t axis, std::size_t rank);
AxisMask axis_mask(std::string_view op, const Axes& axes, std::size_t rank);
/// `shape` with the masked axes removed, or with `keepdims`, set to 1.
Shape reduced_shape(const Shape& shape, AxisMask axes, bool keepdims);

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);
Shape broadcast(std::string_view op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& shape, const Shape& target);
/// The strides that read a view as if it had `rank` axes: 0 wherever it is broadcast.
Strides broadcast_strides(const Shape& shape, const Strides& strides, std::size_t rank);

Strides row_major_strides(const Shape& shape);
/// Gapless strides for `shape`, whose axes lie in memory in the same order as with `model`.
Strides dense_strides_like(const Shape& shape, const Strides& model);
bool is_row_major(const Shape& shape, const Strides& strides);
/// True when the elements fill a range of memory with no gap, forwards, in any order of axes.
bool is_dense(const Shape& shape, const Strides& strides);
/// True when an axis of stride 0 makes several elements share one place.
bool is_broadcast(const Shape& shape, const Strides& strides);

/// The strides that show the same elements in `new_shape`, if there are any.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides,
                                        const Shape& new_shape);

/// The element offsets [first, last) that a view reaches, measured from its first element.
struct Extent {
  std::int64_t first = 0;
  std::int64_t last = 0;
};
Extent extent_of(const Shape& shape, const Strides& strides);

}  // namespace treadle::detail
