// The one form in which every device holds a quantised matrix of (rows, depth).
//
//   weight = scale * (code - zero_point) - minimum
//
// Rows go in tiles of 16, which lie side by side in memory, so a vector's lanes are different rows
// that meet the same activation. The depth goes in blocks of 32. Both are padded.
//
//   codes    uint8    (tiles, blocks, bits, 16, 4)
//   scales   a float  (tiles, groups, terms, 16), or with factors, superblocks in place of groups
//   factors  int8     (tiles, groups, terms, 16), only in a two-level format
//
// A group's first term is its scale, and its second, if it has one, its zero point or minimum. In a
// two-level format, each term is the superblock's times the group's factor.
//
// A row has `bits` words of four bytes in a block. They hold eight quads, which are each four
// neighbouring codes, one in each byte. With 8 bits, word q is quad q. Otherwise word q / 2 has the
// low four bits of quad q in nibble q % 2, and words 4 and 5 have the quads' other bits in order.
#pragma once

#include <array>
#include <cstdint>

namespace treadle::detail {

struct BlockFormat {
  enum class Offset : std::uint8_t {
    /// The zero point is 2^(bits - 1), and the minimum 0.
    midpoint,
    /// Each group has a zero point, and the minimum is 0.
    zero_point,
    /// Each group has a minimum, and the zero point is 0.
    minimum,
  };

  static constexpr std::int64_t tile_rows = 16;
  static constexpr std::int64_t block_depth = 32;
  static constexpr std::int64_t superblock_depth = 256;
  static constexpr int quads = 8;

  /// 4, 5, 6 or 8.
  int bits = 4;
  /// A group is 2 to this power deep, and at least 16.
  int group_shift = 5;
  Offset offset = Offset::midpoint;
  bool has_factors = false;

  constexpr std::int64_t group_size() const { return std::int64_t{1} << group_shift; }
  /// The same as `group_shift`, for the depth that shares an element of `scales`.
  constexpr int scale_shift() const { return has_factors ? 8 : group_shift; }
  constexpr std::int64_t terms() const { return offset == Offset::midpoint ? 1 : 2; }
  /// The part of the zero point that all groups share.
  constexpr int midpoint() const { return offset == Offset::midpoint ? 1 << (bits - 1) : 0; }

  bool operator==(const BlockFormat&) const = default;
};

/// One row's codes in one block, as quads or as the words that are stored.
using BlockWords = std::array<std::uint32_t, BlockFormat::quads>;

inline constexpr std::uint32_t each_byte = 0x01010101;

/// Where the bits above a quad's low four lie, with 5 or 6 bits.
struct HighBits {
  constexpr HighBits(int bits, int quad)
      : word(4 + quad * (bits - 4) / 8),
        shift(quad * (bits - 4) % 8),
        mask(((1U << (bits - 4)) - 1) * each_byte) {}

  int word;
  int shift;
  std::uint32_t mask;
};

constexpr BlockWords pack_quads(const BlockWords& quads, int bits) {
  if (bits == 8) return quads;
  BlockWords words{};
  for (int quad = 0; quad < BlockFormat::quads; ++quad) {
    const HighBits high(bits, quad);
    words[quad / 2] |= (quads[quad] & 15 * each_byte) << quad % 2 * 4;
    words[high.word] |= (quads[quad] >> 4 & high.mask) << high.shift;
  }
  return words;
}

constexpr BlockWords unpack_quads(const BlockWords& words, int bits) {
  if (bits == 8) return words;
  BlockWords quads{};
  for (int quad = 0; quad < BlockFormat::quads; ++quad) {
    const HighBits high(bits, quad);
    quads[quad] = (words[quad / 2] >> quad % 2 * 4 & 15 * each_byte) |
                  (words[high.word] >> high.shift & high.mask) << 4;
  }
  return quads;
}

}  // namespace treadle::detail
