// Conversions between types. Most are plain loops, which the compiler vectorises for each set.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "core/types.hpp"
#include "cpu/expr/convert.hpp"
#include "cpu/expr/kernels.hpp"
#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/expr/casts.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

template <class To, class From, To (*convert)(From)>
void each(const Sweep& sweep) {
  const std::int64_t count = sweep.count;
  void* out = sweep.out;
  const auto* from = static_cast<const From*>(sweep.arguments[0].data);
  for (std::int64_t i = 0; i < count; ++i) static_cast<To*>(out)[i] = convert(from[i]);
}

template <class To, class From>
To number(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_unsigned_v<To>) {
    constexpr auto limit = static_cast<From>(power_of_two(std::numeric_limits<To>::digits));
    const auto usual = static_cast<To>(value > 0 && value < limit ? value : 0);
    return value >= limit ? std::numeric_limits<To>::max() : usual;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr From limit = -static_cast<From>(std::numeric_limits<To>::min());
    const From bounded = value < -limit ? -limit : value;
    const auto usual = static_cast<To>(bounded < limit ? bounded : 0);
    return value >= limit ? std::numeric_limits<To>::max() : usual;
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): the sign is meant
  }
}

template <class To, class From>
To truth(From value) {
  return static_cast<To>(value != 0);
}

template <class From, class Wide>
float to_odd(From value) {
  return odd_float(static_cast<Wide>(value));
}

// These work on a float's bits.
std::uint32_t from_bfloat16(std::uint16_t bits) { return std::uint32_t{bits} << 16; }
std::uint16_t to_bfloat16(std::uint32_t bits) {
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  const std::uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1U);
  return static_cast<std::uint16_t>((is_nan ? 0x7fc00000U : rounded) >> 16);
}

// Without the CPU's own instructions, Highway's float16 conversions lose overflow and NaN.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
template <class To, class From>
HWY_FLATTEN void half_cast(const Sweep& sweep) {
  const std::int64_t count = sweep.count;
  void* out = sweep.out;
  using D = hn::ScalableTag<float>;
  const auto convert = [](const From* from, To* to, [[maybe_unused]] bool streams) HWY_ATTR {
    const auto value = hn::LoadU(hn::Rebind<From, D>(), from);
    const hn::Rebind<To, D> d;
    if constexpr (sizeof(To) > sizeof(From)) {
      if (streams) return stream_vector(hn::PromoteTo(d, value), d, to);
      hn::StoreU(hn::PromoteTo(d, value), d, to);
    } else {
      const hn::Rebind<std::uint16_t, D> d_bits;
      const auto bits = hn::BitCast(d_bits, hn::DemoteTo(d, value));
      if (streams) return stream_vector(bits, d_bits, reinterpret_cast<std::uint16_t*>(to));
      hn::StoreU(bits, d_bits, reinterpret_cast<std::uint16_t*>(to));
    }
  };
  const bool streams = sweep.streams;
  const auto* from = static_cast<const From*>(sweep.arguments[0].data);
  auto* to = static_cast<To*>(out);
  std::int64_t i = 0;
  for (; i + lanes_of<D> <= count; i += lanes_of<D>) convert(from + i, to + i, streams);
  if (i == count) return;
  From last[lanes_of<D>] = {};
  To converted[lanes_of<D>];
  std::copy(from + i, from + count, last);
  convert(last, converted, false);
  std::copy(converted, converted + (count - i), to + i);
}
constexpr Kernel from_float16 = half_cast<float, hwy::float16_t>;
constexpr Kernel to_float16 = half_cast<hwy::float16_t, float>;
#else
constexpr Kernel from_float16 = each<float, std::uint16_t, from_float16_bits>;
constexpr Kernel to_float16 = each<std::uint16_t, float, float16_bits>;
#endif

template <class To, class From>
constexpr Kernel between = each<To, From, number>;
template <class From>
constexpr Kernel between<bool, From> = each<std::uint8_t, From, truth>;

/// From a compute type.
template <class To>
Kernel cast_to(DType from) {
  // An integer's sign shows only in a float, or in a wider integer.
  constexpr bool is_real = std::is_floating_point_v<To>;
  using Unsigned32 = std::conditional_t<is_real || sizeof(To) == 8, std::uint32_t, std::int32_t>;
  using Unsigned64 = std::conditional_t<is_real, std::uint64_t, std::int64_t>;
  switch (computed_as(from)) {
    case ComputeType::float32: return between<To, float>;
    case ComputeType::float64: return between<To, double>;
    case ComputeType::int32: return between<To, std::int32_t>;
    case ComputeType::int64: return between<To, std::int64_t>;
    case ComputeType::uint32: return between<To, Unsigned32>;
    case ComputeType::uint64: return between<To, Unsigned64>;
    case ComputeType::bool_: return each<To, std::uint8_t, truth>;
  }
  unhandled();
}

template <class To>
Kernel cast_to_unsigned(DType from) {
  if (from == float32) return between<To, float>;
  return from == float64 ? between<To, double> : cast_to<std::make_signed_t<To>>(from);
}

/// Between a narrow integer and int32.
template <class Narrow>
Kernel narrow_cast(bool widens) {
  return widens ? between<std::int32_t, Narrow>
                : between<std::make_unsigned_t<Narrow>, std::int32_t>;
}

Kernel find_cast(DType from, DType to) {
  // A type that only stores is cast to its compute type and back, and to no other.
  const bool widens = from != compute_type(from);
  switch (widens ? from : to) {
    case float32: return cast_to<float>(from);
    case float64: return cast_to<double>(from);
    case int32: return cast_to<std::int32_t>(from);
    case int64: return cast_to<std::int64_t>(from);
    case uint32: return cast_to_unsigned<std::uint32_t>(from);
    case uint64: return cast_to_unsigned<std::uint64_t>(from);
    case bool_: return cast_to<bool>(from);
    case float16: return widens ? from_float16 : to_float16;
    case bfloat16:
      return widens ? each<std::uint32_t, std::uint16_t, from_bfloat16>
                    : each<std::uint16_t, std::uint32_t, to_bfloat16>;
    case int8: return narrow_cast<std::int8_t>(widens);
    case int16: return narrow_cast<std::int16_t>(widens);
    case uint8: return narrow_cast<std::uint8_t>(widens);
    case uint16: return narrow_cast<std::uint16_t>(widens);
  }
  unhandled();
}

Kernel find_odd_float(DType from) {
  switch (computed_as(from)) {
    case ComputeType::float64: return each<float, double, to_odd<double, double>>;
    case ComputeType::int32: return each<float, std::int32_t, to_odd<std::int32_t, double>>;
    case ComputeType::int64: return each<float, std::int64_t, to_odd<std::int64_t, std::int64_t>>;
    case ComputeType::uint32: return each<float, std::uint32_t, to_odd<std::uint32_t, double>>;
    case ComputeType::uint64:
      return each<float, std::uint64_t, to_odd<std::uint64_t, std::uint64_t>>;
    case ComputeType::float32:
    case ComputeType::bool_: break;
  }
  unhandled();
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

Kernel cast_kernel(DType from, DType to) { return TREADLE_FOR_ISA(find_cast)(from, to); }
Kernel odd_float_kernel(DType from) { return TREADLE_FOR_ISA(find_odd_float)(from); }

void widen(DType dtype, const void* from, std::int64_t step, void* to, std::int64_t count) {
  const DType wide = compute_type(dtype);
  const std::int64_t bytes = item_bytes(dtype);
  if (wide == dtype) return copy_tile(bytes, from, {0, step}, to, {}, 1, count);
  const Kernel cast = cast_kernel(dtype, wide);
  if (step == 1) return cast({to, {{{from, false}}}, count});

  constexpr std::int64_t piece = 512;
  std::array<std::uint16_t, piece> gathered;
  for (std::int64_t done = 0; done < count; done += piece) {
    const std::int64_t length = std::min(piece, count - done);
    copy_tile(bytes, static_cast<const std::byte*>(from) + done * step * bytes, {0, step},
              gathered.data(), {}, 1, length);
    cast({static_cast<std::byte*>(to) + done * item_bytes(wide),
          {{{gathered.data(), false}}},
          length});
  }
}

}  // namespace treadle::detail::cpu
#endif
