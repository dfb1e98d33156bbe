// The steps that indexing, sorting and their gradients are made of. `op` is for messages.
#pragma once

#include <optional>
#include <string_view>

#include "ops/common.hpp"

namespace treadle::detail {

/// Runs a primitive that takes no epilogue. `out` is a user's, and may be undefined.
Tensor run_bare(Call& call, const Shape& shape, DType dtype, const Tensor& out = {});

/// `base`, changed at `indices`, in `out`, which may be `base` itself. `values` has `out`'s type.
/// It and `indices` have `out`'s rank, and one length along the rule's axis.
void scatter_into(std::string_view op, const Scatter& rule, Tensor values, Tensor indices,
                  const Tensor& base, const Tensor& out);
/// The same into a new tensor of `shape`, which starts as all `initial`.
Tensor scatter_onto(std::string_view op, const Scatter& rule, const Tensor& values,
                    const Tensor& indices, const Shape& shape, Scalar initial);

/// The first `count` of each row in order, along the last axis.
Tensor sort_rows(std::string_view op, Sort rule, const Tensor& x, std::int64_t count,
                 const Tensor& out = {});

/// Where each of `values` would go in its row of `rows`, which is (leading..., n) and ascending.
/// The leading axes broadcast to `values`. With `is_right`, it goes after equal elements.
Tensor search_rows(std::string_view op, const Tensor& rows, const Tensor& values, bool is_right,
                   const Tensor& out = {});

/// `size` if it is given, else the number of true elements, for which the host waits.
std::int64_t count_selected(std::string_view op, const Tensor& mask,
                            std::optional<std::int64_t> size = {});
/// The first `count` of the flat `values` that `mask` selects, or without values, their positions.
Tensor compress(std::string_view op, const Tensor& mask, std::int64_t count,
                const Tensor& values = {});

/// The value of an integer that decides the size of a result.
std::int64_t read_size(std::string_view op, const Tensor& size);
/// Refuses an option that is no valid length.
void check_length(std::string_view op, std::string_view what, std::int64_t length);

[[noreturn]] void refuse_index_into_nothing(std::string_view op);

/// `indices` as int32 or int64, if they are integers.
Tensor checked_indices(std::string_view op, const Tensor& indices);
/// The same on `device`.
Tensor indices_on(std::string_view op, const Tensor& indices, Device device);
/// A tensor or a number as a tensor of that type on `device`.
Tensor values_on(std::string_view op, const Operand& values, DType dtype, Device device);
/// A view with `rank` axes: the leading ones of size 1 are added or dropped.
Tensor with_rank(const Tensor& x, std::size_t rank);

/// A Gather whose result is its int32 or int64 indices, once it has checked them for an axis of
/// `size`. The caller writes the epilogue.
Call index_check(std::string_view op, const Tensor& indices, std::int64_t size, Gather rule);
/// Raises an ArgumentError unless all of `holds` is true: at once on the CPU, and at the next wait
/// on a GPU. `message` is a literal of the form "operation: rule".
void require_all(std::string_view message, const Tensor& holds);

}  // namespace treadle::detail
