// Quantised weights, decoded one element at a time from the bytes of GGUF's blocks.
#pragma once

#include <string_view>

#include "reference/array.hpp"

namespace treadle::reference {

struct GgufType {
  std::string_view name;
  /// The weights in a block.
  std::int64_t depth;
  /// A block is `scales` float16 values and `bytes` others. The scales come first or last.
  std::int64_t scales;
  std::int64_t bytes;
  bool has_scales_last = false;
};

/// From `scales` (rows, blocks, type.scales) and `bytes` (rows, blocks, type.bytes), in float32.
Array decode_gguf(const GgufType& type, const Array& scales, const Array& bytes);

/// scale * (code - zero point), with the last two for each `group_size` codes of a row.
Array decode_groups(const Array& codes, const Array& scales, const Array& zero_points,
                    std::int64_t group_size);

/// `weight` itself, where each `scale` is the largest magnitude in its group.
Array with_group_peaks(const Array& weight, std::int64_t group_size);

}  // namespace treadle::reference
