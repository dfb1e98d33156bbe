// Builds calls by hand, since some steps and layouts cannot be asked for through an operation.
#pragma once

#include <cstdint>
#include <vector>

#include "core/formula.hpp"
#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"

namespace treadle::detail::cpu {

inline Tensor blank(const Shape& shape, DType dtype) { return allocate(shape, dtype, "cpu"); }

template <class T>
Tensor holding(const std::vector<T>& values, DType dtype = dtype_of<T>()) {
  Tensor tensor = blank({std::ssize(values)}, dtype);
  std::copy(values.begin(), values.end(), data_of<T>(tensor));
  return tensor;
}

template <class T>
std::vector<T> contents(const Tensor& packed) {
  return {data_of<T>(packed), data_of<T>(packed) + packed.size()};
}

inline Tensor converted(const Tensor& x, DType dtype) {
  Tensor out = blank(x.shape(), dtype);
  run(copy_call("test", x, out), Map{});
  return out;
}

}  // namespace treadle::detail::cpu
