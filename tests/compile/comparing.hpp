// Compares a compiled function with the eager one on the CPU, and counts its launches.
#pragma once

#include "suite/harness.hpp"

namespace treadle::suite {

/// Seeded draws in [-1, 1), uploaded, so that they cost no kernel.
inline Tensor drawn(const Shape& shape, std::uint64_t seed) {
  return (rand(shape, {.device = "cpu", .seed = seed}) * 2 - 1).to(default_device());
}

template <class Function, class... Tensors>
std::int64_t launches(const Function& function, const Tensors&... arguments) {
  const std::int64_t before = stats(default_device()).launches;
  function(arguments...);
  return stats(default_device()).launches - before;
}

template <class Function, class... Tensors>
std::int64_t steady_launches(const Function& function, const Tensors&... arguments) {
  const auto compiled = compile(function);
  compiled(arguments...);
  return launches(compiled, arguments...);
}

inline void expect_close(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_LT(max(abs(actual.to("cpu") - expected.to("cpu"))).item(), 1e-4);
}

/// The compiled call gives what the CPU gives eagerly.
template <class Function, class... Tensors>
void expect_as_eager(const Function& function, const Tensors&... arguments) {
  expect_close(compile(function)(arguments...), function(arguments.to("cpu")...));
}

}  // namespace treadle::suite
