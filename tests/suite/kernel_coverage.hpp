// What a simulated or software GPU runs. Each kernel costs it a slow compile, so it gets only what
// is needed to reach every Op and primitive. Functions composed of those are left to the CPU and to
// real GPUs. tests/drivers/coverage/ checks that nothing is left out.
#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "cases/case.hpp"
#include "treadle/treadle.hpp"

namespace treadle::suite {

/// The plainest operations that reach each Op and each path of a primitive. `elu` stands for expm1,
/// `softplus` for log1p, `relu` for integer constants, `var` for a reduction of a formula, and
/// `pad` for writes into views.
// clang-format off
inline constexpr std::string_view basic_operations[]{
    "negative", "abs", "sqrt", "rsqrt", "exp", "elu", "log", "softplus", "sin", "cos", "erf", "tanh",
    "add", "subtract", "multiply", "divide", "pow", "maximum", "minimum", "relu",
    "equal", "not_equal", "less", "less_equal", "logical_not", "logical_and", "logical_or", "where",
    "astype", "arange", "full", "contiguous", "copy", "pad",
    "sum", "prod", "mean", "var", "max", "min", "argmax", "argmin",
    "softmax", "log_softmax", "layer_norm", "rms_norm",
    "matmul", "linear", "conv1d", "conv2d", "conv3d", "conv_transpose2d",
    "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d", "interpolate",
    "take", "take_along_axis", "embedding",
    "index", "nonzero", "put_along_axis", "index_add",
    "sort", "argsort", "topk", "cumulative_sum", "cumulative_prod",
    "quantize", "dequantize",
    "scaled_dot_product_attention"};

/// These are basic only in the types that are computed as they are stored.
inline constexpr std::string_view basic_when_wide[]{
    "log2", "log10", "atan2", "copysign", "nextafter", "floor", "ceil", "trunc", "round",
    "floor_divide", "remainder", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert",
    "bitwise_left_shift", "bitwise_right_shift"};
// clang-format on

/// These types differ from the others only in a few words of a kernel, which the core cases reach.
inline bool has_a_rarer_type(const cases::Case& test_case) {
  return std::ranges::any_of(test_case.types(), [](DType dtype) {
    return dtype == int8 || dtype == int16 || dtype == uint16 || dtype == uint32 || dtype == uint64;
  });
}

inline bool is_basic(const cases::Case& test_case) {
  if (!test_case.is_core && has_a_rarer_type(test_case)) return false;
  if (test_case.workload != cases::Workload::light) return false;
  if (std::ranges::count(basic_when_wide, test_case.operation) > 0) {
    return itemsize(test_case.types().front()) >= 4;
  }
  return std::ranges::count(basic_operations, test_case.operation) > 0;
}

/// Reaches an Op or a primitive that no case does. It runs on the default device.
struct Probe {
  const char* name;
  std::function<Tensor()> run;
};

inline std::vector<Probe> probes() {
  const auto gradient_of = [](Tensor (*function)(const Tensor&)) {
    return [function] {
      const Tensor x = rand({2, 3, 6, 6}, {.seed = 1}).requires_grad(true);
      const Tensor y = function(x);
      y.backward(rand(y.shape(), {.seed = 2}));
      return x.grad();
    };
  };
  const auto pick = [](const Tensor& x) {
    return take(x, tensor(std::vector<std::int64_t>{2, 0, 2}), {.axis = 1});
  };
  return {{"uniform", [] { return rand({1003}, {.seed = 1}); }},
          {"uniform bits", [] { return randint(-5, 1000003, {1003}, {.seed = 1}); }},
          {"constant of bool",
           [] {
             return tril(rand({9, 9}, {.seed = 1}) < 0.5);
           }},
          {"Scatter", gradient_of(pick)},
          {"Unpool", gradient_of([](const Tensor& x) { return max_pool2d(x, 2); })}};
}

}  // namespace treadle::suite
