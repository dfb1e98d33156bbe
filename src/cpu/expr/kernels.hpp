// The steps of an expression, each a loop over packed elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/expr.hpp"

namespace treadle::detail::cpu {

struct Argument {
  const void* data;
  /// Whether one element stands for all.
  bool repeats;
};

/// One run of a kernel.
struct Sweep {
  /// It may be the same memory as an argument of its own type.
  void* out;
  std::array<Argument, 4> arguments;
  std::int64_t count;

  // The rest are hints, which overlap the traffic to memory with arithmetic.
  /// `out` starts a cache line, and may be written past the caches.
  bool streams = false;
  /// Addresses to prefetch from, at the pace of the sweep: none, or else two.
  std::array<const std::byte*, 2> upcoming{};
};

using Kernel = void (*)(const Sweep& sweep);

/// `type` is the value's, or for a comparison the arguments'. Casts have their own function.
Kernel kernel_for(Op op, DType type);
/// What `kernel_for` gives for an operation that has no vector form.
Kernel scalar_kernel(Op op, DType type);

/// Two float operations in one pass.
enum class Pair : std::uint8_t {
  multiply_add,       // a * b + c, rounded once where the CPU can
  multiply_subtract,  // a * b - c, likewise
  add_multiply,       // (a + b) * c
  subtract_multiply,  // (a - b) * c
  multiply_multiply,  // (a * b) * c
  maximum_multiply,   // maximum(a, b) * c
  add_maximum,        // maximum(a + b, c)
  maximum_minimum,    // minimum(maximum(a, b), c)
  add_divide,         // c / (a + b)
  less_select,        // a < b ? c : d
};
Kernel kernel_for(Pair pair, DType type);

/// The float32 activations of core/activation_terms.hpp, each in one pass.
enum class Composite : std::uint8_t { sigmoid, silu, mish, gelu, hardswish };
Kernel kernel_for(Composite composite);

/// Between float32 and the codes of a quantised model, each in one pass.
enum class Coding : std::uint8_t {
  to_int8,    // round(a / b) + c, saturated
  to_uint8,   // likewise
  from_sums,  // (a - b) * c + d, where a and b are int32
};
Kernel kernel_for(Coding coding);

/// Between two compute types, or between a narrow type and its compute type. Its argument must not
/// repeat.
Kernel cast_kernel(DType from, DType to);
/// `odd_float` of float64, int32 or int64.
Kernel odd_float_kernel(DType from);

}  // namespace treadle::detail::cpu
