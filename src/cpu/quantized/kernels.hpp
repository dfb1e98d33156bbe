// The vector kernels of a quantised product. Activations are rounded to 16 bits, a block at a time,
// and multiplied with the codes as integers. Each result is summed in the order of the depth, and
// both forms of the product give the same bits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/call.hpp"

namespace treadle::detail::cpu::quantized {

inline constexpr std::int64_t tile_rows = BlockFormat::tile_rows;
inline constexpr std::int64_t block_depth = BlockFormat::block_depth;

/// A call's quantised matrix.
struct Weights {
  Weights(const Call& call, const BlockFormat& format);

  /// The first word of a block, of the tile's first row.
  const std::uint32_t* words_of(std::int64_t tile, std::int64_t block) const {
    return codes + (tile * blocks + block) * format.bits * tile_rows;
  }
  // Where the first term for depth `k` lies, of the tile's first row.
  std::int64_t scale_place(std::int64_t tile, std::int64_t k) const {
    return (tile * scale_count + (k >> format.scale_shift())) * format.terms() * tile_rows;
  }
  std::int64_t factor_place(std::int64_t tile, std::int64_t k) const {
    return (tile * factor_count + (k >> format.group_shift)) * format.terms() * tile_rows;
  }

  BlockFormat format;
  std::int64_t tiles;
  std::int64_t blocks;
  const std::uint32_t* codes;
  DType scale_type;
  const void* scales;
  std::int64_t scale_count;
  const std::int8_t* factors = nullptr;
  std::int64_t factor_count = 0;
};

/// A *run* is the part of a block that shares the weights' scale: all of it, or with groups of 16,
/// each half.
constexpr int runs_of(const BlockFormat& format) {
  return format.group_size() < block_depth ? 2 : 1;
}

/// One block of one row of activations.
struct RoundedBlock {
  /// The 16-bit values, in the form that the kernel multiplies.
  std::array<std::int32_t, block_depth / 2> words;
  float scale;
  /// For each run, the integer sum times minus the format's midpoint.
  std::array<std::int32_t, 2> starts;
  /// For each run, the sum of the rounded activations.
  std::array<float, 2> sums;
};

/// Rows of activations, times some tiles of the weights.
struct TileProduct {
  const Weights& weights;
  std::int64_t first_tile;
  /// For several rows, at most `strip_tiles`.
  std::int64_t tiles;
  /// Block b of row r is at `b * block_step + r`.
  const RoundedBlock* activations;
  std::int64_t block_step;
  std::int64_t rows;
  /// Aligned to 64 bytes. Rows are `strip_columns` apart.
  float* sums;
};

inline constexpr std::int64_t strip_tiles = 4;
inline constexpr std::int64_t strip_columns = strip_tiles * tile_rows;

struct Kernels {
  /// Rounds `blocks` whole blocks, and writes them `step` apart.
  void (*round)(const BlockFormat& format, const float* values, std::int64_t blocks,
                RoundedBlock* rounded, std::int64_t step);
  /// For one row, a GEMV that unpacks the codes in registers as they stream past. For several, a
  /// few blocks at a time are unpacked into the level 1 cache.
  void (*multiply)(const TileProduct& product);
};

Kernels kernels_for(const BlockFormat& format, std::int64_t rows);

/// Some blocks of one tile, on their way into a panel of bfloat16 for AMX.
struct TileDecoding {
  const Weights& weights;
  std::int64_t tile;
  std::int64_t first_block;
  std::int64_t blocks;
  std::byte* panel;
};

void decode(const TileDecoding& job);

/// Runs the call on AMX. False if that is absent, or would gain nothing.
bool multiply_on_tiles(const Call& call, const BlockFormat& format);

}  // namespace treadle::detail::cpu::quantized
