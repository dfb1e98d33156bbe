// A vector's lanes are rows of the weights. Each lane multiplies two 16-bit codes with a pair of
// activations that all lanes share, so nothing is ever summed across lanes.
#include "cpu/quantized/kernels.hpp"

#include <bit>

#include "core/types.hpp"
#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/quantized/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using quantized::block_depth;
using quantized::RoundedBlock;
using quantized::strip_columns;
using quantized::tile_rows;
using quantized::TileProduct;
using quantized::Weights;

constexpr hn::CappedTag<float, tile_rows> reals;
constexpr hn::RebindToSigned<decltype(reals)> integers;
using Reals = hn::Vec<decltype(reals)>;
using Integers = hn::Vec<decltype(integers)>;
constexpr int lanes = lanes_of<decltype(reals)>;
constexpr int block_pairs = block_depth / 2;

void round_blocks(const BlockFormat& format, const float* values, std::int64_t blocks,
                  RoundedBlock* rounded, std::int64_t step) {
  constexpr float largest = 32767;
  for (; blocks > 0; --blocks, values += block_depth, rounded += step) {
    // As integers, magnitudes keep their order, and NaN is above them all.
    Integers top = hn::Zero(integers);
    for (int i = 0; i < block_depth; i += lanes) {
      top = hn::Max(top, hn::BitCast(integers, hn::Abs(hn::LoadU(reals, values + i))));
    }
    const auto peak = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, top)));
    HWY_ALIGN std::int32_t whole[block_depth] = {};
    for (int i = 0; i < block_depth && peak > 0 && std::isfinite(peak); i += lanes) {
      const Reals share = hn::Div(hn::LoadU(reals, values + i), hn::Set(reals, peak));
      hn::Store(hn::NearestInt(hn::Mul(share, hn::Set(reals, largest))), integers, whole + i);
    }
    std::array<std::int32_t, 2> totals{};
    for (int pair = 0; pair < block_pairs; ++pair) {
      const std::int32_t* first = whole + pair / 2 * 4 + pair % 2;
      rounded->pairs[pair] = (first[0] & 0xffff) | first[2] << 16;
      totals[pair / (block_pairs / 2)] += first[0] + first[2];
    }
    if (format.group_size() >= block_depth) totals[0] += totals[1];
    rounded->scale = peak / largest;
    for (std::size_t run = 0; run < totals.size(); ++run) {
      rounded->starts[run] = -format.midpoint() * totals[run];
      rounded->sums[run] = rounded->scale * static_cast<float>(totals[run]);
    }
  }
}

/// Adds to each lane the products of its two signed halves.
HWY_INLINE Integers add_pair_products(Integers sums, Integers codes, Integers pair) {
#if HWY_TARGET == HWY_SCALAR
  const Integers low = hn::Mul(hn::And(codes, hn::Set(integers, 0xffff)),
                               hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)));
  return hn::Add(hn::Add(sums, low), hn::Mul(hn::ShiftRight<16>(codes), hn::ShiftRight<16>(pair)));
#else
  const hn::Repartition<std::int16_t, decltype(integers)> halves;
  Integers others = hn::Zero(integers);
  const Integers some = hn::ReorderWidenMulAccumulate(
      integers, hn::BitCast(halves, codes), hn::BitCast(halves, pair), hn::Zero(integers), others);
  Integers total = hn::Add(sums, hn::RearrangeToOddPlusEven(some, others));
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // GCC would otherwise regroup the additions, and spill their terms.
  asm("" : "+v"(total.raw));
#endif
  return total;
#endif
}

/// The two codes of each row that meet pair number `Pair` of the activations.
template <int Bits, int Pair>
HWY_INLINE Integers code_pairs(const std::uint32_t* words) {
  constexpr int quad = Pair / 2;
  const auto word = [&](int number) HWY_ATTR {
    return hn::LoadU(integers, reinterpret_cast<const std::int32_t*>(words + number * tile_rows));
  };
  const auto masked = [](Integers value, std::uint32_t mask) HWY_ATTR {
    return hn::And(value, hn::Set(integers, static_cast<std::int32_t>(mask & 0x00ff00ff)));
  };
  if constexpr (Bits == 8) {
    return masked(hn::ShiftRight<Pair % 2 * 8>(word(quad)), 255 * each_byte);
  } else {
    const Integers low =
        masked(hn::ShiftRight<Pair % 2 * 8 + quad % 2 * 4>(word(quad / 2)), 15 * each_byte);
    if constexpr (Bits == 4) return low;
    constexpr HighBits high(Bits, quad);
    constexpr int shift = Pair % 2 * 8 + high.shift - 4;
    const Integers moved =
        hn::ShiftLeft<std::max(-shift, 0)>(hn::ShiftRight<std::max(shift, 0)>(word(high.word)));
    return hn::Or(low, masked(moved, high.mask << 4));
  }
}

HWY_INLINE Reals load_scales(const Weights& weights, std::int64_t place) {
  if (weights.scale_type == float32) {
    return hn::LoadU(reals, static_cast<const float*>(weights.scales) + place);
  }
  const std::uint16_t* bits = static_cast<const std::uint16_t*>(weights.scales) + place;
  const hn::Rebind<std::uint16_t, decltype(reals)> narrow;
  if (weights.scale_type == bfloat16) {
    return hn::BitCast(reals, hn::ShiftLeft<16>(hn::PromoteTo(integers, hn::LoadU(narrow, bits))));
  }
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Highway's own conversion knows no infinity here.
  std::array<float, lanes> values{};
  std::transform(bits, bits + lanes, values.begin(), from_float16_bits);
  return hn::LoadU(reals, values.data());
#else
  const hn::Rebind<hwy::float16_t, decltype(reals)> halves;
  return hn::PromoteTo(reals, hn::BitCast(halves, hn::LoadU(narrow, bits)));
#endif
}

/// weight = scale * (code - midpoint) - offset
struct Terms {
  Reals scale;
  Reals offset;
};

HWY_INLINE Terms terms_at(const Weights& weights, std::int64_t tile, std::int64_t k, int lane) {
  const auto term = [&](std::int64_t shift) HWY_ATTR {
    const Reals scales = load_scales(weights, weights.scale_place(tile, k) + shift);
    if (!weights.format.has_factors) return scales;
    const hn::Rebind<std::int8_t, decltype(reals)> bytes;
    const auto factors = hn::LoadU(bytes, weights.factors + weights.factor_place(tile, k) + shift);
    return hn::Mul(scales, hn::ConvertTo(reals, hn::PromoteTo(integers, factors)));
  };
  const Reals scale = term(lane);
  switch (weights.format.offset) {
    case BlockFormat::Offset::midpoint: break;
    case BlockFormat::Offset::zero_point: return {scale, hn::Mul(scale, term(tile_rows + lane))};
    case BlockFormat::Offset::minimum: return {scale, term(tile_rows + lane)};
  }
  return {scale, hn::Zero(reals)};
}

HWY_INLINE Reals add_run(Reals sums, Integers dots, const Terms& terms, bool has_offset,
                         const RoundedBlock& block, int run) {
  const Reals scale = hn::Mul(terms.scale, hn::Set(reals, block.scale));
  sums = hn::MulAdd(hn::ConvertTo(reals, dots), scale, sums);
  return has_offset ? hn::NegMulAdd(terms.offset, hn::Set(reals, block.sums[run]), sums) : sums;
}

template <int Bits, int First, int... Pairs>
HWY_INLINE Integers dots_of(const std::uint32_t* words, const RoundedBlock& block, Integers dots,
                            std::integer_sequence<int, Pairs...> /*pairs*/) {
  ((dots = add_pair_products(dots, code_pairs<Bits, First + Pairs>(words),
                             hn::Set(integers, block.pairs[First + Pairs]))),
   ...);
  return dots;
}

template <int Bits>
void multiply_row(const TileProduct& product) {
  constexpr auto half = std::make_integer_sequence<int, block_pairs / 2>();
  constexpr std::int64_t words_ahead = 512;
  const Weights weights = product.weights;
  const bool has_offset = weights.format.terms() > 1;
  const bool has_two_runs = weights.format.group_size() < block_depth;
  for (std::int64_t i = 0; i < product.tiles; ++i) {
    const std::int64_t tile = product.first_tile + i;
    Reals sums[tile_rows / lanes];
    for (Reals& sum : sums) sum = hn::Zero(reals);
    for (std::int64_t b = 0; b < weights.blocks; ++b) {
      const RoundedBlock& block = product.activations[b * product.block_step];
      const std::uint32_t* words = weights.words_of(tile, b);
      for (int word = 0; word < Bits; ++word) {
        __builtin_prefetch(words + words_ahead + word * tile_rows);
      }
      for (int lane = 0; lane < tile_rows; lane += lanes) {
        Reals& sum = sums[lane / lanes];
        const Integers first =
            dots_of<Bits, 0>(words + lane, block, hn::Set(integers, block.starts[0]), half);
        const Integers second = dots_of<Bits, block_pairs / 2>(
            words + lane, block, hn::Set(integers, has_two_runs ? block.starts[1] : 0), half);
        sum = add_run(sum, has_two_runs ? first : hn::Add(first, second),
                      terms_at(weights, tile, b * block_depth, lane), has_offset, block, 0);
        if (!has_two_runs) continue;
        sum = add_run(sum, second, terms_at(weights, tile, b * block_depth + block_pairs, lane),
                      has_offset, block, 1);
      }
    }
    for (int lane = 0; lane < tile_rows; lane += lanes) {
      hn::Store(sums[lane / lanes], reals, product.sums + i * tile_rows + lane);
    }
  }
}

// A register tile of the product for several rows.
constexpr int panel_vectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr int panel_columns = panel_vectors * lanes;
constexpr int register_rows = 4;
/// So many blocks of a panel take at most 20 KiB.
constexpr int panel_blocks = 4;

struct UnpackedBlock {
  Integers pairs[block_pairs][panel_vectors];
  Terms terms[2][panel_vectors];
};

template <int Bits, int... Pairs>
HWY_INLINE void unpack_vector(const std::uint32_t* words, UnpackedBlock& unpacked, int vector,
                              std::integer_sequence<int, Pairs...> /*pairs*/) {
  const Integers pairs[] = {code_pairs<Bits, Pairs>(words)...};
  ((unpacked.pairs[Pairs][vector] = pairs[Pairs]), ...);
}

/// Columns past the last tile repeat it.
template <int Bits>
void unpack_panel(const TileProduct& product, std::int64_t column, std::int64_t first_block,
                  std::int64_t blocks, UnpackedBlock* panel) {
  const Weights weights = product.weights;
  const int runs = weights.format.group_size() < block_depth ? 2 : 1;
  for (int vector = 0; vector < panel_vectors; ++vector, column += lanes) {
    const std::int64_t tile = product.first_tile + std::min(column / tile_rows, product.tiles - 1);
    const auto lane = static_cast<int>(column % tile_rows);
    for (std::int64_t b = 0; b < blocks; ++b) {
      const std::uint32_t* words = weights.words_of(tile, first_block + b) + lane;
      for (int word = 0; word < Bits; ++word) {
        __builtin_prefetch(words + (panel_blocks * Bits + word) * tile_rows);
      }
      unpack_vector<Bits>(words, panel[b], vector, std::make_integer_sequence<int, block_pairs>());
      for (int run = 0; run < runs; ++run) {
        panel[b].terms[run][vector] =
            terms_at(weights, tile, (first_block + b) * block_depth + run * block_pairs, lane);
      }
    }
  }
}

template <int Rows>
void multiply_panel(const TileProduct& product, const UnpackedBlock* panel, std::int64_t blocks,
                    const RoundedBlock* activations, float* sums) {
  const bool has_offset = product.weights.format.terms() > 1;
  const int runs = product.weights.format.group_size() < block_depth ? 2 : 1;
  const int run_pairs = block_pairs / runs;
  for (; blocks > 0; --blocks, ++panel, activations += product.block_step) {
    for (int run = 0; run < runs; ++run) {
      Integers dots[Rows][panel_vectors];
      HWY_UNROLL(4)
      for (int row = 0; row < Rows; ++row) {
        HWY_UNROLL(4)
        for (Integers& each : dots[row]) each = hn::Set(integers, activations[row].starts[run]);
      }
      for (int pair = run * run_pairs; pair < (run + 1) * run_pairs; ++pair) {
        HWY_UNROLL(4)
        for (int row = 0; row < Rows; ++row) {
          const Integers shared = hn::Set(integers, activations[row].pairs[pair]);
          HWY_UNROLL(4)
          for (int v = 0; v < panel_vectors; ++v) {
            dots[row][v] = add_pair_products(dots[row][v], panel->pairs[pair][v], shared);
          }
        }
      }
      HWY_UNROLL(4)
      for (int row = 0; row < Rows; ++row) {
        HWY_UNROLL(4)
        for (int v = 0; v < panel_vectors; ++v) {
          float* const place = sums + row * strip_columns + v * lanes;
          hn::Store(add_run(hn::Load(reals, place), dots[row][v], panel->terms[run][v], has_offset,
                            activations[row], run),
                    reals, place);
        }
      }
    }
  }
}

template <int Bits>
void multiply_rows(const TileProduct& product) {
  constexpr std::array by_rows{multiply_panel<1>, multiply_panel<2>, multiply_panel<3>,
                               multiply_panel<register_rows>};
  std::fill_n(product.sums, product.rows * strip_columns, 0.0F);
  UnpackedBlock panel[panel_blocks];
  for (std::int64_t b = 0; b < product.weights.blocks; b += panel_blocks) {
    const std::int64_t blocks = std::min<std::int64_t>(panel_blocks, product.weights.blocks - b);
    for (std::int64_t column = 0; column < product.tiles * tile_rows; column += panel_columns) {
      unpack_panel<Bits>(product, column, b, blocks, panel);
      for (std::int64_t row = 0; row < product.rows; row += register_rows) {
        by_rows[std::min<std::int64_t>(register_rows, product.rows - row) - 1](
            product, panel, blocks, product.activations + b * product.block_step + row,
            product.sums + row * strip_columns + column);
      }
    }
  }
}

}  // namespace

quantized::Kernels quantized_kernels(int bits) {
  switch (bits) {
    case 4: return {round_blocks, multiply_row<4>, multiply_rows<4>};
    case 5: return {round_blocks, multiply_row<5>, multiply_rows<5>};
    case 6: return {round_blocks, multiply_row<6>, multiply_rows<6>};
    case 8: return {round_blocks, multiply_row<8>, multiply_rows<8>};
    default: unhandled();
  }
}

}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

quantized::Kernels quantized::kernels_for(const BlockFormat& format) {
  return TREADLE_FOR_ISA(quantized_kernels)(format.bits);
}

}  // namespace treadle::detail::cpu
#endif
