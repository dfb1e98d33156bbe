// What the families of operators share.
#pragma once

#include <limits>
#include <utility>

#include "onnx/operators/arguments.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/indexing.hpp"
#include "treadle/layout.hpp"
#include "treadle/network.hpp"
#include "treadle/reductions.hpp"

namespace treadle::detail::onnx {

using Tensors = std::vector<Tensor>;
/// (before, after) for each axis.
using PadWidths = std::vector<std::pair<std::int64_t, std::int64_t>>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// `x` itself if it has that type already.
inline Tensor converted(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : x.astype(dtype);
}

/// In a float type that is wide enough for the steps of a formula.
Tensor widened(const Tensor& x);
/// The value that every other of the type is at least, or at most.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);
/// Integer division as C does it.
Tensor truncated_quotient(const Tensor& a, const Operand& b);

/// `x[..., item]`, with `item` at `axis`.
Tensor along(const Tensor& x, std::int64_t axis, const Index& item);
/// A vector as a tensor of `rank` axes, which broadcasts along all but `axis`.
Tensor placed_along(const Tensor& vector, std::int64_t axis, std::int64_t rank);
/// The int64 positions along an axis of `x`, placed to broadcast against it.
Tensor positions_along(const Tensor& x, std::int64_t axis);
/// Each element's int64 position in row-major order.
Tensor flat_positions(const Tensor& x);
/// As `pad`, but a negative width cuts.
Tensor pad_or_cut(Tensor x, PadWidths widths, const PadOptions& options = {});
/// The axes from `first` on.
Dims axes_from(std::int64_t first, std::int64_t rank);

void require_rank(std::string_view what, const Tensor& x, std::int64_t least, std::int64_t most);
void require_length(std::string_view what, std::size_t length, std::size_t expected);

}  // namespace treadle::detail::onnx
