#pragma once

#include "core/call.hpp"

namespace treadle::detail {

/// Scaled and masked, in the compute type.
Tensor attention_scores(const Tensor& query, const Tensor& key, const Tensor& mask,
                        const Attention& attention);

}  // namespace treadle::detail
