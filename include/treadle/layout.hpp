#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle {

struct ReshapeOptions {
  /// True always copies. False never does, and is an error where the strides allow no view.
  std::optional<bool> copy{};
};

struct FlattenOptions {
  std::int64_t start_axis = 0;
  std::int64_t end_axis = -1;
};

struct SplitOptions {
  std::int64_t axis = 0;
};

struct JoinOptions {
  std::int64_t axis = 0;
  Tensor out{};
};

struct RollOptions {
  /// By default the tensor is rolled as if it were flat.
  Axes axis{};
  Tensor out{};
};

struct PadOptions {
  /// "constant", "edge", "reflect", "symmetric" or "wrap", as in NumPy.
  std::string mode = "constant";
  Scalar constant_values = 0;
  Tensor out{};
};

struct TakeOptions {
  /// By default the tensor is taken as flat.
  std::optional<std::int64_t> axis{};
  Tensor out{};
};

struct TakeAlongAxisOptions {
  /// `std::nullopt` takes the tensor as flat.
  std::optional<std::int64_t> axis = -1;
  Tensor out{};
};

/// A view where the strides allow one, else a copy. One size may be -1.
TREADLE_API Tensor reshape(const Tensor& x, const Shape& shape, const ReshapeOptions& options = {});
TREADLE_API Tensor flatten(const Tensor& x, const FlattenOptions& options = {});

// These always give views.

/// By default the axes are reversed.
TREADLE_API Tensor transpose(const Tensor& x, const Axes& axes = {});
inline Tensor permute(const Tensor& x, const Axes& axes = {}) { return transpose(x, axes); }
inline Tensor permute_dims(const Tensor& x, const Axes& axes = {}) { return transpose(x, axes); }
/// Each axis in `source` goes to its place in `destination`, and the others keep their order.
TREADLE_API Tensor moveaxis(const Tensor& x, const Dims& source, const Dims& destination);
/// Reverses the elements along the given axes, by default all of them.
TREADLE_API Tensor flip(const Tensor& x, const Axes& axis = {});
TREADLE_API Tensor matrix_transpose(const Tensor& x);
TREADLE_API Tensor swapaxes(const Tensor& x, std::int64_t axis1, std::int64_t axis2);
TREADLE_API Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Each tensor, broadcast to the shape that they have together.
TREADLE_API std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors);
/// Each slice along the axis, without that axis.
TREADLE_API std::vector<Tensor> unstack(const Tensor& x, const SplitOptions& options = {});
/// By default every axis of size 1 goes.
TREADLE_API Tensor squeeze(const Tensor& x, const Axes& axis = {});
TREADLE_API Tensor expand_dims(const Tensor& x, const Dims& axis);
/// Into `sections` equal parts.
TREADLE_API std::vector<Tensor> split(const Tensor& x, std::int64_t sections,
                                      const SplitOptions& options = {});
/// Before each of `indices`.
TREADLE_API std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& indices,
                                      const SplitOptions& options = {});
// Without this, `split(x, {2})` would mean two sections.
inline std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> indices,
                                 const SplitOptions& options = {}) {
  return split(x, std::vector<std::int64_t>(indices), options);
}

TREADLE_API Shape broadcast_shapes(const Shape& a, const Shape& b);
/// Whether `broadcast_shapes` would succeed.
TREADLE_API bool is_broadcastable(const Shape& a, const Shape& b);

/// `x` itself if it is row-major already, else a row-major copy.
TREADLE_API Tensor contiguous(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor concatenate(const std::vector<Tensor>& tensors, const JoinOptions& options = {});
inline Tensor concat(const std::vector<Tensor>& tensors, const JoinOptions& options = {}) {
  return concatenate(tensors, options);
}
/// Moves elements `shift` places on, and those that leave one end come in at the other. There is
/// one shift for each axis, or one for all.
TREADLE_API Tensor roll(const Tensor& x, const Dims& shift, const RollOptions& options = {});
/// `x`, repeated that many times along each of its last axes. It gains leading axes if it must.
TREADLE_API Tensor tile(const Tensor& x, const Dims& repetitions, const OutOptions& options = {});
TREADLE_API Tensor stack(const std::vector<Tensor>& tensors, const JoinOptions& options = {});
/// `pad_width` has (before, after) for each axis, or one pair for all.
TREADLE_API Tensor pad(const Tensor& x,
                       const std::vector<std::pair<std::int64_t, std::int64_t>>& pad_width,
                       const PadOptions& options = {});

// Negative indices count from the end. One out of range is a ShapeError: at once on the CPU, and at
// the next wait on a GPU.
TREADLE_API Tensor take(const Tensor& x, const Tensor& indices, const TakeOptions& options = {});
TREADLE_API Tensor take_along_axis(const Tensor& x, const Tensor& indices,
                                   const TakeAlongAxisOptions& options = {});

}  // namespace treadle
