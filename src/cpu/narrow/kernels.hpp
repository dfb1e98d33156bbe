// Matrix products on dot-product instructions. Their operands are *words* of four bytes, each with
// two or four neighbours along the depth, and their sums are float32 or int32.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu::narrow {

inline constexpr std::int64_t word_bytes = 4;
inline constexpr std::int64_t line_bytes = 64;
/// A panel of the right operand has one cache line for each word of the depth.
inline constexpr std::int64_t panel_columns = line_bytes / word_bytes;

/// An operand as the kernels read it. On AMX, a float16 value is the sum of two bfloat16
/// *parts*, the larger first.
struct Words {
  const std::byte* data = nullptr;
  /// In bytes: to the next row of a left operand, or the next panel of a right one.
  std::int64_t step = 0;
  std::int64_t part_step = 0;
};

/// Runs of memory that are only ever prefetched, so they may lie anywhere.
struct Region {
  const std::byte* data = nullptr;
  std::int64_t runs = 0;
  std::int64_t run_bytes = 0;
  std::int64_t step = 0;
};

/// Prefetches a region into the level 2 cache at an even pace.
class RegionFetcher {
 public:
  /// It is done after about that many calls of `advance`.
  RegionFetcher(const Region& region, std::int64_t calls) : rest_(region) {
    constexpr std::int64_t fastest = 32;
    const std::int64_t lines = region.runs * ((region.run_bytes + line_bytes - 1) / line_bytes);
    if (lines > 0) pace_ = std::min((lines + calls - 1) / calls, fastest);
  }

  [[gnu::always_inline]] void advance() {
    for (std::int64_t i = 0; i < pace_; ++i) {
      __builtin_prefetch(rest_.data + done_, 0, 2);
      done_ += line_bytes;
      if (done_ < rest_.run_bytes) continue;
      done_ = 0;
      rest_.data += rest_.step;
      if (--rest_.runs == 0) pace_ = 0;
    }
  }

 private:
  Region rest_;
  std::int64_t done_ = 0;
  std::int64_t pace_ = 0;
};

/// sums = left * right, each summed in the order of the depth. Rows, columns and depth are read and
/// written in whole units.
struct Product {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// In words.
  std::int64_t depth = 0;
  Words left;
  Words right;
  /// From one line of a panel to the next.
  std::int64_t right_word_step = line_bytes;
  std::byte* sums = nullptr;
  /// In bytes.
  std::int64_t sums_step = 0;
  /// Whether it adds to what `sums` holds.
  bool accumulates = false;
  /// What the caller will read next.
  std::array<Region, 2> upcoming{};
};

/// Turns a gapless run of stored elements into those of words. False if one does not survive that.
using Convert = bool (*)(const std::byte* from, std::int64_t count, std::byte* to,
                         std::int64_t part_step);

/// Makes panels from gapless rows, of which each word takes two or four.
struct Interleaving {
  const std::byte* from = nullptr;
  std::int64_t from_step = 0;
  std::int64_t words = 0;
  std::int64_t panels = 0;
  std::byte* to = nullptr;
  std::int64_t panel_step = 0;
};

struct Kernels {
  void (*multiply)(const Product& product) = nullptr;
  void (*interleave)(const Interleaving& rows) = nullptr;
  /// Null where the elements serve as they are.
  Convert convert_left = nullptr;
  Convert convert_right = nullptr;
  /// The elements in a word.
  std::int64_t word_depth = 2;
  std::int64_t parts = 1;
  /// The units of a product's rows, and of its depth in words. That of its columns is a panel.
  std::int64_t row_unit = 1;
  std::int64_t depth_unit = 1;
  /// The rows and the columns that are held in registers at once.
  std::int64_t tile_rows = 1;
  std::int64_t tile_columns = panel_columns;
  /// Multiply-adds of whole values, as an estimate.
  double products_per_cycle = 1;

  /// If so, `multiply` needs a TileScope.
  bool uses_tiles() const { return row_unit > 1; }
  std::int64_t element_bytes() const { return word_bytes / word_depth; }
  /// The words that hold this much of the depth, in whole units.
  std::int64_t words_for(std::int64_t depth) const {
    return (depth + word_depth * depth_unit - 1) / (word_depth * depth_unit) * depth_unit;
  }
};

/// For operands that are stored as `dtype`, if this CPU has any.
std::optional<Kernels> kernels_for(DType dtype);

}  // namespace treadle::detail::cpu::narrow
