// Quantised weights from codes that were chosen elsewhere, for the readers and the case list.
#pragma once

#include <string_view>

#include "treadle/quantized.hpp"

namespace treadle::detail {

/// On the CPU, from all the blocks of one of GGUF's types that such a shape takes.
TREADLE_API Quantized quantized_from_gguf(std::string_view type, const Shape& shape,
                                          std::string_view blocks);

/// weight = scale * (code - zero point), with 4 or 8 bits. `codes` are uint8 (rows, depth) or
/// deeper. `scales` and any `zero_points` are (rows, groups), and the scales' type is kept for
/// both. Without zero points, each is 2^(bits - 1).
TREADLE_API Quantized quantized_from_codes(const Shape& shape, const QuantizeOptions& options,
                                           const Tensor& codes, const Tensor& scales,
                                           const Tensor& zero_points);

}  // namespace treadle::detail
