// The operations that are done one element at a time.
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/fail.hpp"
#include "cpu/expr/division.hpp"
#include "cpu/expr/kernels.hpp"

namespace treadle::detail::cpu {
namespace {

template <double (*function)(double)>
void from_libm(const Sweep& sweep) {
  const std::int64_t count = sweep.count;
  void* out = sweep.out;
  const auto* x = static_cast<const double*>(sweep.arguments[0].data);
  const std::int64_t step = sweep.arguments[0].repeats ? 0 : 1;
  for (std::int64_t i = 0; i < count; ++i) static_cast<double*>(out)[i] = function(x[i * step]);
}

template <class Out, class In, Out (*function)(In, In)>
void binary(const Sweep& sweep) {
  const std::int64_t count = sweep.count;
  void* out = sweep.out;
  const auto* a = static_cast<const In*>(sweep.arguments[0].data);
  const auto* b = static_cast<const In*>(sweep.arguments[1].data);
  const std::int64_t a_step = sweep.arguments[0].repeats ? 0 : 1;
  const std::int64_t b_step = sweep.arguments[1].repeats ? 0 : 1;
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<Out*>(out)[i] = function(a[i * a_step], b[i * b_step]);
  }
}

std::uint64_t wrapping_product(std::uint64_t a, std::uint64_t b) { return a * b; }

template <class T>
T integer_power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  using Bits = std::make_unsigned_t<T>;
  Bits result = 1;
  auto square = static_cast<Bits>(base);
  // Read as unsigned, a negative exponent keeps its parity, which is all that 1 and -1 need.
  for (auto rest = static_cast<Bits>(exponent); rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1U) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <class T>
T uniform(std::uint64_t counter, std::uint64_t key) {
  constexpr int digits = std::numeric_limits<T>::digits;
  const auto top = static_cast<std::int64_t>(random_bits(counter, key) >> (64 - digits));
  return static_cast<T>(top) / static_cast<T>(std::int64_t{1} << digits);
}

struct ScalarKernel {
  Op op;
  DType type;
  Kernel kernel;
};

constexpr auto scalar_kernels = std::to_array<ScalarKernel>({
    {Op::expm1, float64, from_libm<::expm1>},
    {Op::log, float64, from_libm<::log>},
    {Op::log1p, float64, from_libm<::log1p>},
    {Op::log2, float64, from_libm<::log2>},
    {Op::log10, float64, from_libm<::log10>},
    {Op::atan2, float64, binary<double, double, ::atan2>},
    {Op::floor_divide, float32, binary<float, float, quotient_rounded_down>},
    {Op::floor_divide, float64, binary<double, double, quotient_rounded_down>},
    {Op::floor_divide, int32, binary<std::int32_t, std::int32_t, quotient_rounded_down>},
    {Op::floor_divide, int64, binary<std::int64_t, std::int64_t, quotient_rounded_down>},
    {Op::floor_divide, uint32, binary<std::uint32_t, std::uint32_t, quotient_rounded_down>},
    {Op::floor_divide, uint64, binary<std::uint64_t, std::uint64_t, quotient_rounded_down>},
    {Op::remainder, float32, binary<float, float, floored_remainder>},
    {Op::remainder, float64, binary<double, double, floored_remainder>},
    {Op::remainder, int32, binary<std::int32_t, std::int32_t, floored_remainder>},
    {Op::remainder, int64, binary<std::int64_t, std::int64_t, floored_remainder>},
    {Op::remainder, uint32, binary<std::uint32_t, std::uint32_t, floored_remainder>},
    {Op::remainder, uint64, binary<std::uint64_t, std::uint64_t, floored_remainder>},
    {Op::sin, float64, from_libm<::sin>},
    {Op::cos, float64, from_libm<::cos>},
    {Op::erf, float64, from_libm<::erf>},
    {Op::tanh, float64, from_libm<::tanh>},
    {Op::multiply, int64, binary<std::uint64_t, std::uint64_t, wrapping_product>},
    {Op::multiply, uint64, binary<std::uint64_t, std::uint64_t, wrapping_product>},
    {Op::pow, float32, binary<float, float, ::powf>},
    {Op::pow, float64, binary<double, double, ::pow>},
    {Op::pow, int32, binary<std::int32_t, std::int32_t, integer_power>},
    {Op::pow, int64, binary<std::int64_t, std::int64_t, integer_power>},
    {Op::pow, uint32, binary<std::uint32_t, std::uint32_t, integer_power>},
    {Op::pow, uint64, binary<std::uint64_t, std::uint64_t, integer_power>},
    {Op::uniform, float32, binary<float, std::uint64_t, uniform>},
    {Op::uniform, float64, binary<double, std::uint64_t, uniform>},
    {Op::uniform, int64, binary<std::uint64_t, std::uint64_t, random_bits>},
});

}  // namespace

Kernel scalar_kernel(Op op, DType type) {
  for (const ScalarKernel& row : scalar_kernels) {
    if (row.op == op && row.type == type) return row.kernel;
  }
  fail<DTypeError>("cpu: {} is not defined for {}", name_of(op), type);
}

}  // namespace treadle::detail::cpu
