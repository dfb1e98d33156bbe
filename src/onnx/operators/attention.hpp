// What the operators of attention share. Heads are (batch, heads, length, size) in here.
#pragma once

#include "onnx/operators/common.hpp"

namespace treadle::detail::onnx {

/// From (batch, length, heads * size), unless it has its heads apart already.
Tensor split_heads(In in, const Tensor& x, std::string_view count_name);
Tensor join_heads(const Tensor& x);

/// `mask` with only the keys that `is_seen` leaves. It may be undefined, bool or a float bias.
Tensor narrowed(const Tensor& mask, const Tensor& is_seen);

/// For the forms that need the scores themselves. It gives the result and the chosen stage.
Tensors attend_by_scores(In in, const Tensor& query, const Tensor& key, const Tensor& value,
                         const Tensor& mask, double scale);

}  // namespace treadle::detail::onnx
