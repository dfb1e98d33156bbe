// The reference's own arrays. They borrow Treadle's names for shapes and types, and no more.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "treadle/dims.hpp"
#include "treadle/dtype.hpp"

namespace treadle::reference {

struct Value {
  double real = 0;
  /// The exact value, in an array of integers or booleans. Of a uint64, the bits.
  std::int64_t whole = 0;
  /// The size of the terms that were added up to give it. Rounding errors grow with this.
  double scale = 0;
};

inline Value real(double value, double scale = 0) { return {value, 0, scale}; }
inline Value whole(std::int64_t value) { return {static_cast<double>(value), value, 0}; }

inline Value unsigned_whole(std::uint64_t value) {
  return {static_cast<double>(value), static_cast<std::int64_t>(value), 0};
}

/// The exact order of two integers of any types.
inline bool is_below(const Value& a, const Value& b) {
  const auto is_past_int64 = [](const Value& value) { return value.whole < 0 && value.real > 0; };
  return is_past_int64(a) == is_past_int64(b) ? a.whole < b.whole : is_past_int64(b);
}

using Position = Dims;

/// Row-major. A computed float stays in float64 whatever `dtype` says, so that a comparison can
/// tell which way it ought to round.
struct Array {
  Shape shape{};
  DType dtype = float32;
  std::vector<Value> values{};
  /// A plain number, which gives way in type promotion.
  bool is_scalar = false;

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t size() const { return std::ssize(values); }
  /// A negative axis counts from the end.
  std::int64_t length(std::int64_t axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  /// `position` may lie in any shape that this one broadcasts to.
  const Value& at(const Position& position) const;
};

std::int64_t count_of(const Shape& shape);
/// Steps to the next position in row-major order.
void advance(Position& position, const Shape& shape);
Array generate(const Shape& shape, DType dtype,
               const std::function<Value(const Position&)>& element);
Array scalar(Scalar value);

bool is_float(DType dtype);
bool is_unsigned(DType dtype);
/// The type itself if it is a float, else float32.
DType float_type(DType dtype);
/// To the nearest value of a float type, with ties to even and overflow to infinity.
double round_to(DType dtype, double value);
Value convert(const Value& value, DType from, DType to);
Array astype(const Array& x, DType dtype);

/// Writes and reads one element as it lies in memory.
void store(const Value& value, DType dtype, void* address);
Value load(DType dtype, const void* address);

}  // namespace treadle::reference
