#pragma once

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

struct ReduceOptions {
  Axes axis{};
  detail::NameTheRest name_the_rest{};
  bool keepdims = false;
  Tensor out{};
  /// Only for `sum`, `prod` and `mean`: the type of the result, to which `x` is converted first.
  std::optional<DType> dtype{};
};

struct DiffOptions {
  detail::NameTheRest name_the_rest{};
  std::int64_t axis = -1;
  /// How many times the differences are taken.
  std::int64_t n = 1;
  /// What is first joined to each end of the axis. A number or a tensor of rank 0 is broadcast.
  Operand prepend{};
  Operand append{};
  Tensor out{};
};

struct VarOptions {
  Axes axis{};
  detail::NameTheRest name_the_rest{};
  double ddof = 0;
  bool keepdims = false;
  Tensor out{};
};

/// Signed integers, uint8 and booleans give int64, and the other unsigned integers uint64.
TREADLE_API Tensor sum(const Tensor& x, const ReduceOptions& options = {});
/// Signed integers and booleans give int64, and unsigned integers uint64.
TREADLE_API Tensor prod(const Tensor& x, const ReduceOptions& options = {});
/// Integers and booleans give float32, as they do in `var`, `std` and `logsumexp`.
TREADLE_API Tensor mean(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor var(const Tensor& x, const VarOptions& options = {});
/// The square root of `var`. Outside this namespace, write it as `treadle::std`.
TREADLE_API Tensor std(const Tensor& x, const VarOptions& options = {});
/// `log(sum(exp(x)))`, with no overflow on the way.
TREADLE_API Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {});

// Anything but 0 is true in these three, and so is NaN.
TREADLE_API Tensor all(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor any(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor count_nonzero(const Tensor& x, const ReduceOptions& options = {});

/// Each element less the one before it along the axis. For booleans, whether the two differ.
TREADLE_API Tensor diff(const Tensor& x, const DiffOptions& options = {});

// NaN wins in these four, and an empty axis is an error.
TREADLE_API Tensor max(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor min(const Tensor& x, const ReduceOptions& options = {});
/// The first such position, as int64. Over several axes it counts through them in row-major order.
TREADLE_API Tensor argmax(const Tensor& x, const ReduceOptions& options = {});
TREADLE_API Tensor argmin(const Tensor& x, const ReduceOptions& options = {});

// `sum(x, 1)` and its like. They are templates, so that `sum(x, {})` still takes all axes, and
// `sum(x, {0, 1})` is not read as anything else.
Tensor sum(const Tensor& x, detail::LoneAxis auto axis) { return sum(x, {Axes(axis)}); }
Tensor prod(const Tensor& x, detail::LoneAxis auto axis) { return prod(x, {Axes(axis)}); }
Tensor mean(const Tensor& x, detail::LoneAxis auto axis) { return mean(x, {Axes(axis)}); }
Tensor var(const Tensor& x, detail::LoneAxis auto axis) { return var(x, {Axes(axis)}); }
Tensor std(const Tensor& x, detail::LoneAxis auto axis) { return std(x, {Axes(axis)}); }
Tensor logsumexp(const Tensor& x, detail::LoneAxis auto axis) { return logsumexp(x, {Axes(axis)}); }
Tensor all(const Tensor& x, detail::LoneAxis auto axis) { return all(x, {Axes(axis)}); }
Tensor any(const Tensor& x, detail::LoneAxis auto axis) { return any(x, {Axes(axis)}); }
Tensor count_nonzero(const Tensor& x, detail::LoneAxis auto axis) {
  return count_nonzero(x, {Axes(axis)});
}
Tensor max(const Tensor& x, detail::LoneAxis auto axis) { return max(x, {Axes(axis)}); }
Tensor min(const Tensor& x, detail::LoneAxis auto axis) { return min(x, {Axes(axis)}); }
Tensor argmax(const Tensor& x, detail::LoneAxis auto axis) { return argmax(x, {Axes(axis)}); }
Tensor argmin(const Tensor& x, detail::LoneAxis auto axis) { return argmin(x, {Axes(axis)}); }

}  // namespace treadle
