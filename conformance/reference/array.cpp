#include "reference/array.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace treadle::reference {
namespace {

double round_to_format(double value, int fraction_bits, int max_exponent) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int last_bit = std::max(std::ilogb(value), 1 - max_exponent) - fraction_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_bit)), last_bit);
  const bool overflows = rounded != 0 && std::ilogb(rounded) > max_exponent;
  return overflows ? std::copysign(HUGE_VAL, value) : rounded;
}

template <class Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(value);
}

template <class Integer>
Integer as_integer(const Value& value, DType from) {
  return is_float(from) ? saturate<Integer>(value.real) : static_cast<Integer>(value.whole);
}

/// `value` must be one that float16 holds exactly.
std::uint16_t encode_float16(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const double size = std::abs(value);
  if (std::isnan(value)) return 0x7e00;
  if (std::isinf(value)) return sign | 0x7c00;
  if (size < 0x1p-14) return sign | static_cast<int>(size * 0x1p24);
  const int exponent = std::ilogb(size);
  return sign | (exponent + 15) << 10 | (static_cast<int>(std::ldexp(size, 10 - exponent)) - 1024);
}

double decode_float16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? fraction * 0x1p-24 : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits & 0x8000) != 0 ? -size : size;
}

template <class T>
void write(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace

const Value& Array::at(const Position& position) const {
  const std::size_t skipped = position.size() - shape.size();
  std::int64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) index = index * shape[axis] + position[skipped + axis];
  }
  return values.at(index);
}

std::int64_t count_of(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  return count;
}

void advance(Position& position, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return;
    position[axis] = 0;
  }
}

Array generate(const Shape& shape, DType dtype,
               const std::function<Value(const Position&)>& element) {
  Array result{shape, dtype, std::vector<Value>(count_of(shape))};
  Position position;
  position.resize(shape.size(), 0);
  for (Value& value : result.values) {
    value = element(position);
    advance(position, shape);
  }
  return result;
}

Array scalar(Scalar value) {
  if (value.dtype() == uint64)
    return {{}, uint64, {unsigned_whole(value.as<std::uint64_t>())}, true};
  const bool is_real = value.dtype() == float64;
  return {{},
          value.dtype(),
          {is_real ? real(value.as<double>()) : whole(value.as<std::int64_t>())},
          true};
}

bool is_float(DType dtype) {
  switch (dtype) {
    case float32:
    case float64:
    case float16:
    case bfloat16: return true;
    case int8:
    case int16:
    case int32:
    case int64:
    case uint8:
    case uint16:
    case uint32:
    case uint64:
    case bool_: break;
  }
  return false;
}

bool is_unsigned(DType dtype) {
  return dtype == uint8 || dtype == uint16 || dtype == uint32 || dtype == uint64;
}

DType float_type(DType dtype) { return is_float(dtype) ? dtype : float32; }

double round_to(DType dtype, double value) {
  if (dtype == float16) return round_to_format(value, 10, 15);
  if (dtype == bfloat16) return round_to_format(value, 7, 127);
  return dtype == float32 ? static_cast<float>(value) : value;
}

Value convert(const Value& value, DType from, DType to) {
  const auto low_word = [&] { return as_integer<std::int32_t>(value, from); };
  switch (to) {
    case float32:
    case float64:
    case float16:
    case bfloat16: return real(round_to(to, value.real));
    case int8: return whole(static_cast<std::int8_t>(low_word()));
    case int16: return whole(static_cast<std::int16_t>(low_word()));
    case int32: return whole(low_word());
    case int64: return whole(as_integer<std::int64_t>(value, from));
    case uint8: return whole(static_cast<std::uint8_t>(low_word()));
    case uint16: return whole(static_cast<std::uint16_t>(low_word()));
    case uint32: return whole(as_integer<std::uint32_t>(value, from));
    case uint64: return unsigned_whole(as_integer<std::uint64_t>(value, from));
    case bool_: return whole(value.real != 0 ? 1 : 0);
  }
  throw std::logic_error("the reference has no such type");
}

Array astype(const Array& x, DType dtype) {
  Array result{x.shape, dtype, x.values};
  for (Value& value : result.values) value = convert(value, x.dtype, dtype);
  return result;
}

void store(const Value& value, DType dtype, void* address) {
  const auto single = static_cast<float>(value.real);
  switch (dtype) {
    case float64: return write(address, value.real);
    case float32: return write(address, single);
    case float16: return write(address, encode_float16(value.real));
    case bfloat16: return write<std::uint16_t>(address, std::bit_cast<std::uint32_t>(single) >> 16);
    case int64:
    case uint64: return write(address, value.whole);
    case int32:
    case uint32: return write(address, static_cast<std::uint32_t>(value.whole));
    case int16:
    case uint16: return write(address, static_cast<std::uint16_t>(value.whole));
    case int8:
    case uint8:
    case bool_: return write(address, static_cast<std::uint8_t>(value.whole));
  }
}

Value load(DType dtype, const void* address) {
  switch (dtype) {
    case float64: return real(read<double>(address));
    case float32: return real(read<float>(address));
    case float16: return real(decode_float16(read<std::uint16_t>(address)));
    case bfloat16:
      return real(std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(address)} << 16));
    case int64: return whole(read<std::int64_t>(address));
    case int32: return whole(read<std::int32_t>(address));
    case int16: return whole(read<std::int16_t>(address));
    case int8: return whole(read<std::int8_t>(address));
    case uint64: return unsigned_whole(read<std::uint64_t>(address));
    case uint32: return whole(read<std::uint32_t>(address));
    case uint16: return whole(read<std::uint16_t>(address));
    case uint8:
    case bool_: return whole(read<std::uint8_t>(address));
  }
  throw std::logic_error("the reference has no such type");
}

}  // namespace treadle::reference
