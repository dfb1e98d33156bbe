#include "io/formats/gguf_blocks.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/fail.hpp"
#include "cpu/threads/threads.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/detail/quantized_sources.hpp"

namespace treadle::detail {
namespace io {

/// One of the file's blocks, of 32 or 256 weights.
struct DecodedBlock {
  /// For each 32 weights.
  std::array<BlockWords, 8> quads;
  /// The bits of a float16 for each term.
  std::array<std::uint16_t, 2> scales;
  /// By group, and then by term.
  std::array<std::int8_t, 16> factors;
};

namespace {

template <class T>
T value_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// A field of `width` bits, from `shift` on, of each byte of quad number `quad`.
std::uint32_t quad_field(const char* bytes, int quad, int shift, int width) {
  return value_at<std::uint32_t>(bytes + 4 * quad) >> shift & ((1U << width) - 1) * each_byte;
}

/// A scale, with two terms a value to add, with 5 bits the fifth bit of each code in order, and 16
/// bytes whose low nibbles are the first 16 codes and whose high ones are the rest.
template <int Bits, int Terms>
void decode_nibbles(const char* block, DecodedBlock& decoded) {
  constexpr std::uint16_t sign = 0x8000;
  // It moves bit i of four to bit 8 * i.
  constexpr std::uint32_t spread = 0x00204081;
  decoded.scales[0] = value_at<std::uint16_t>(block);
  // Here a minimum is subtracted.
  if (Terms == 2) decoded.scales[1] = value_at<std::uint16_t>(block + 2) ^ sign;
  const char* const codes = block + 2 * Terms;
  const std::uint32_t fifth_bits = Bits == 5 ? value_at<std::uint32_t>(codes) : 0;
  for (int quad = 0; quad < 8; ++quad) {
    decoded.quads[0][quad] = quad_field(codes + 4 * (Bits - 4), quad % 4, quad / 4 * 4, 4) |
                             ((fifth_bits >> 4 * quad & 15) * spread & each_byte) << 4;
  }
}

/// Its codes are signed, so the midpoint is added.
void decode_q8_0(const char* block, DecodedBlock& decoded) {
  decoded.scales[0] = value_at<std::uint16_t>(block);
  for (int quad = 0; quad < 8; ++quad) {
    decoded.quads[0][quad] = quad_field(block + 2, quad, 0, 8) ^ 128 * each_byte;
  }
}

/// Two scales, 12 bytes with sixteen 6-bit factors, with 5 bits 32 bytes whose bit g is the fifth
/// bit in group g, and for each two groups 32 bytes of nibbles.
template <int Bits>
void decode_k_with_minimum(const char* block, DecodedBlock& decoded) {
  decoded.scales = value_at<std::array<std::uint16_t, 2>>(block);
  const auto packed = value_at<std::array<std::uint8_t, 12>>(block + 4);
  const char* const nibbles = block + (Bits == 5 ? 48 : 16);
  for (int group = 0; group < 8; ++group) {
    for (int term = 0; term < 2; ++term) {
      const int early = packed[group % 4 + 4 * term];
      const int late = (packed[8 + group % 4] >> 4 * term & 15) | early >> 6 << 4;
      decoded.factors[2 * group + term] = static_cast<std::int8_t>(group < 4 ? early & 63 : late);
    }
    for (int quad = 0; quad < 8; ++quad) {
      decoded.quads[group][quad] = quad_field(nibbles + group / 2 * 32, quad, group % 2 * 4, 4) |
                                   quad_field(block + 16, quad, group, Bits - 4) << 4;
    }
  }
}

/// 128 bytes of nibbles and 64 of two-bit fields, each in two halves, 16 factors, and a scale.
void decode_q6_k(const char* block, DecodedBlock& decoded) {
  decoded.scales[0] = value_at<std::uint16_t>(block + 208);
  decoded.factors = value_at<std::array<std::int8_t, 16>>(block + 192);
  for (int part = 0; part < 8; ++part) {
    const char* const nibbles = block + part / 4 * 64 + part % 2 * 32;
    const char* const high = block + 128 + part / 4 * 32;
    for (int quad = 0; quad < 8; ++quad) {
      decoded.quads[part][quad] = quad_field(nibbles, quad, part % 4 / 2 * 4, 4) |
                                  quad_field(high, quad, part % 4 * 2, 2) << 4;
    }
  }
}

constexpr std::array block_types{
    GgufBlockType{"Q4_0", 18, {4}, decode_nibbles<4, 1>},
    GgufBlockType{"Q4_1", 20, {4, 5, BlockFormat::Offset::minimum}, decode_nibbles<4, 2>},
    GgufBlockType{"Q5_0", 22, {5}, decode_nibbles<5, 1>},
    GgufBlockType{"Q5_1", 24, {5, 5, BlockFormat::Offset::minimum}, decode_nibbles<5, 2>},
    GgufBlockType{"Q8_0", 34, {8}, decode_q8_0},
    GgufBlockType{
        "Q4_K", 144, {4, 5, BlockFormat::Offset::minimum, true}, decode_k_with_minimum<4>},
    GgufBlockType{
        "Q5_K", 176, {5, 5, BlockFormat::Offset::minimum, true}, decode_k_with_minimum<5>},
    GgufBlockType{"Q6_K", 210, {6, 4, BlockFormat::Offset::midpoint, true}, decode_q6_k}};

/// Writes one row of a tile, whose elements lie a tile's width apart.
template <class T>
class LaneWriter {
 public:
  LaneWriter(const Tensor& tiles, std::int64_t row) {
    if (!tiles.defined()) return;
    const std::int64_t tile_bytes = tiles.strides()[0] * item_bytes(tiles.dtype());
    next_ = static_cast<char*>(address_of(tiles)) + row / BlockFormat::tile_rows * tile_bytes +
            row % BlockFormat::tile_rows * sizeof(T);
  }

  void append(const T* values, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i, next_ += BlockFormat::tile_rows * sizeof(T)) {
      std::memcpy(next_, values + i, sizeof(T));
    }
  }

 private:
  char* next_ = nullptr;
};

void write_row(const GgufBlockType& type, std::string_view blocks, const QuantizedParts& parts,
               std::int64_t row) {
  const BlockFormat& format = type.format;
  LaneWriter<std::uint32_t> codes(parts.codes, row);
  LaneWriter<std::uint16_t> scales(parts.scales, row);
  LaneWriter<std::int8_t> factors(parts.factors, row);
  DecodedBlock decoded{};
  for (std::int64_t at = 0; at < std::ssize(blocks); at += type.bytes) {
    type.decode(&blocks[at], decoded);
    for (std::int64_t part = 0; part < type.depth() / BlockFormat::block_depth; ++part) {
      codes.append(pack_quads(decoded.quads[part], format.bits).data(), format.bits);
    }
    scales.append(decoded.scales.data(), format.terms());
    if (format.has_factors) factors.append(decoded.factors.data(), std::ssize(decoded.factors));
  }
}

}  // namespace

const GgufBlockType* find_block_type(std::string_view name) {
  const auto* found = std::ranges::find(block_types, name, &GgufBlockType::name);
  return found != block_types.end() ? found : nullptr;
}

Quantized read_blocks(const GgufBlockType& type, const Shape& shape,
                      const std::function<void(char* destination, std::int64_t bytes)>& read) {
  QuantizedParts parts = type.parts_for(shape);
  parts.codes = empty(parts.codes_shape(), {uint8, "cpu"});
  parts.scales = empty(parts.scales_shape(), {float16, "cpu"});
  if (type.format.has_factors) parts.factors = empty(parts.factors_shape(), {int8, "cpu"});
  if (parts.codes.size() == 0) return Quantized(std::move(parts));

  // The threads share out the tiles of a piece, which is small enough to stay in their caches.
  constexpr std::int64_t piece_bytes = 2 << 20;
  constexpr std::int64_t tile_rows = BlockFormat::tile_rows;
  const std::int64_t row_bytes = parts.depth() / type.depth() * type.bytes;
  const std::int64_t piece_rows = ceil_div(piece_bytes, row_bytes * tile_rows) * tile_rows;
  std::string piece(std::min(piece_rows, parts.rows()) * row_bytes, 0);
  for (std::int64_t first = 0; first < parts.rows(); first += piece_rows) {
    const std::int64_t rows = std::min(piece_rows, parts.rows() - first);
    read(piece.data(), rows * row_bytes);
    cpu::parallel_for(ceil_div(rows, tile_rows), [&](std::int64_t tile) {
      for (std::int64_t row = tile * tile_rows; row < (tile + 1) * tile_rows; ++row) {
        // The padding repeats the last row.
        const std::int64_t start = std::min(row, rows - 1) * row_bytes;
        write_row(type, std::string_view(piece).substr(start, row_bytes), parts, first + row);
      }
    });
  }
  return Quantized(std::move(parts));
}

}  // namespace io

Quantized quantized_from_gguf(std::string_view type, const Shape& shape, std::string_view blocks) {
  const io::GgufBlockType* found = io::find_block_type(type);
  if (found == nullptr || shape.empty() || shape.back() % found->depth() != 0 ||
      element_count(shape) / found->depth() * found->bytes != std::ssize(blocks)) {
    fail<ArgumentError>("{} bytes are not the {} blocks of shape {}", blocks.size(), type, shape);
  }
  return io::read_blocks(*found, shape, [&](char* destination, std::int64_t bytes) {
    blocks.remove_prefix(blocks.copy(destination, bytes));
  });
}

}  // namespace treadle::detail
