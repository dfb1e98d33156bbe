// GGUF's quantised types, and their way into the form of core/block_format.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/quantized_parts.hpp"
#include "treadle/quantized.hpp"

namespace treadle::detail::io {

struct DecodedBlock;

struct GgufBlockType {
  /// The weights in each of the file's blocks.
  std::int64_t depth() const { return std::int64_t{1} << format.scale_shift(); }
  /// Without memory yet.
  QuantizedParts parts_for(const Shape& shape) const { return {std::string(name), shape, format}; }

  std::string_view name;
  std::int64_t bytes;
  BlockFormat format;
  void (*decode)(const char* block, DecodedBlock& decoded);
};

/// Null if it is none of the supported quantised types.
const GgufBlockType* find_block_type(std::string_view name);

/// On the CPU. The last axis is whole blocks, and `read` copies out the next bytes of them.
Quantized read_blocks(const GgufBlockType& type, const Shape& shape,
                      const std::function<void(char* destination, std::int64_t bytes)>& read);

}  // namespace treadle::detail::io
