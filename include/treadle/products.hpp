// Sums of products over chosen axes. `matmul` itself is in network.hpp.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "treadle/network.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

struct VecdotOptions {
  /// Counted in each operand by itself. Their other axes broadcast.
  std::int64_t axis = -1;
  Tensor out{};
};

/// The dot products of the vectors that lie along one axis.
TREADLE_API Tensor vecdot(const Tensor& a, const Tensor& b, const VecdotOptions& options = {});

/// Sums products over the last `axes` axes of `a` and as many first ones of `b`. The result has the
/// other axes of `a`, then those of `b`.
TREADLE_API Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t axes = 2,
                             const MatmulOptions& options = {});
/// The same over the listed axes, which are paired in order.
TREADLE_API Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_axes,
                             const Dims& b_axes, const MatmulOptions& options = {});

/// NumPy's Einstein summation: `einsum("bij,bjk->bik", {a, b})`. It takes "...", a letter that is
/// repeated for a diagonal, and subscripts without "->". The result is never a view.
TREADLE_API Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands,
                          const MatmulOptions& options = {});

}  // namespace treadle
