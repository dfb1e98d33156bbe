// Moving elements between layouts, and from their stored type to their compute type.
#pragma once

#include <cstdint>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu {

/// The distances, in elements, between neighbours in a two-dimensional tile.
struct TileSteps {
  std::int64_t row = 0;
  std::int64_t column = 1;
};

/// Copies a tile of `item_bytes`-sized elements. Repeating and transposing are both fast. The two
/// sides must not overlap, unless they are the very same elements.
void copy_tile(std::int64_t item_bytes, const void* from, TileSteps from_steps, void* to,
               TileSteps to_steps, std::int64_t rows, std::int64_t columns);

/// An output of this size would not stay in the caches anyway.
inline constexpr std::int64_t smallest_streamed_bytes = 16 << 20;

/// Copies past the caches, which spares reading memory that is about to be overwritten. Other
/// threads may see the bytes only after this one's `finish_streaming`.
void stream(const void* from, void* to, std::int64_t bytes);
void finish_streaming();

/// Reads `count` elements that lie `step` apart, and packs them into `to` as `compute_type(dtype)`.
void widen(DType dtype, const void* from, std::int64_t step, void* to, std::int64_t count);

}  // namespace treadle::detail::cpu
