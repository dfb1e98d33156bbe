#pragma once

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

struct ReduceOptions {
  Axes axis{};
  detail::NameTheRest name_the_rest{};
  bool keepdims = false;
  Tensor out{};
};

struct VarOptions {
  Axes axis{};
  detail::NameTheRest name_the_rest{};
  double ddof = 0;
  bool keepdims = false;
  Tensor out{};
};

/// Integers and booleans give int64.
TREADLE_API Tensor sum(const Tensor& x, const ReduceOptions& options = {});
/// Integers and booleans give float32, as they do in `var`.
TREADLE_API Tensor mean(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor var(const Tensor& x, const VarOptions& options = {});

// NaN wins in these four, and an empty axis is an error.
TREADLE_API Tensor max(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor min(const Tensor& x, const ReduceOptions& options = {});
/// The first such position, as int64. Over several axes it counts through them in row-major order.
TREADLE_API Tensor argmax(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor argmin(const Tensor& x, const ReduceOptions& options = {});

}  // namespace treadle
