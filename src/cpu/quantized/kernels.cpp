// A vector's lanes are rows of the weights. Each lane multiplies a word of codes with a word of
// activations that all lanes share, so nothing is ever summed across lanes.
#include "cpu/quantized/kernels.hpp"

#include <bit>

#include "core/types.hpp"
#include "cpu/extensions.hpp"
#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/quantized/kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/quantized/decoding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using quantized::RoundedBlock;
using quantized::strip_columns;
using quantized::TileProduct;

/// How the words are multiplied. All three give the same integers.
enum class Dot : std::uint8_t {
  /// Two 16-bit values in each word.
  pairs,
  /// The same, in one instruction.
  fused_pairs,
  /// Four codes in each word, times the activations' high bytes and then their low ones. That takes
  /// as many multiplications, and half the unpacking.
  quads,
};

template <Dot Kind>
constexpr int block_words = Kind == Dot::quads ? BlockFormat::quads : block_pairs;

/// Arm multiplies signed bytes, so there 8-bit codes are lowered by 128.
template <Dot Kind>
constexpr int lowering(int bits) {
  return Kind == Dot::quads && is_neon && bits == 8 ? 128 : 0;
}

template <Dot Kind>
HWY_INLINE void store_rounded(Integers whole, int first, RoundedBlock& block) {
  if constexpr (Kind == Dot::quads) {
    const hn::Rebind<std::int8_t, decltype(reals)> narrow;
    auto* const bytes = reinterpret_cast<std::int8_t*>(block.words.data()) + first;
    const Integers high = hn::ShiftRight<8>(hn::Add(whole, hn::Set(integers, 128)));
    const Integers low = hn::Sub(whole, hn::ShiftLeft<8>(high));
    hn::StoreU(hn::DemoteTo(narrow, high), narrow, bytes);
    hn::StoreU(hn::DemoteTo(narrow, low), narrow, bytes + block_depth);
  } else {
    const hn::Rebind<std::int16_t, decltype(reals)> narrow;
    hn::StoreU(hn::DemoteTo(narrow, in_pair_order(whole)), narrow,
               reinterpret_cast<std::int16_t*>(block.words.data()) + pair_place(first));
  }
}

template <Dot Kind>
void round_blocks(const BlockFormat& format, const float* values, std::int64_t blocks,
                  RoundedBlock* rounded, std::int64_t step) {
  // The most that two signed bytes make up.
  constexpr float largest = 127 * 256 + 127;
  const int zero_point = format.midpoint() - lowering<Kind>(format.bits);
  const int runs = runs_of(format);
  for (; blocks > 0; --blocks, values += block_depth, rounded += step) {
    // As integers, magnitudes keep their order, and NaN is above them all.
    Integers top = hn::Zero(integers);
    for (int i = 0; i < block_depth; i += lanes) {
      top = hn::Max(top, hn::BitCast(integers, hn::Abs(hn::LoadU(reals, values + i))));
    }
    const auto peak = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, top)));
    const bool is_usable = peak > 0 && std::isfinite(peak);
    rounded->scale = peak / largest;
    for (int run = 0, i = 0; run < runs; ++run) {
      Integers totals = hn::Zero(integers);
      for (; i * runs < (run + 1) * block_depth; i += lanes) {
        const Reals share = is_usable ? hn::Div(hn::LoadU(reals, values + i), hn::Set(reals, peak))
                                      : hn::Zero(reals);
        const Integers whole = hn::NearestInt(hn::Mul(share, hn::Set(reals, largest)));
        store_rounded<Kind>(whole, i, *rounded);
        totals = hn::Add(totals, whole);
      }
      const std::int32_t total = hn::GetLane(hn::SumOfLanes(integers, totals));
      rounded->starts[run] = -zero_point * total;
      rounded->sums[run] = rounded->scale * static_cast<float>(total);
    }
  }
}

template <Dot Kind, int Bits, int Number>
HWY_INLINE Integers code_word(const std::uint32_t* words) {
  if constexpr (Kind != Dot::quads) {
    return code_pairs<Bits, Number>(words);
  } else if constexpr (lowering<Kind>(Bits) != 0) {
    return hn::Xor(code_quads<Bits, Number>(words), each_lane(128 * each_byte));
  } else {
    return code_quads<Bits, Number>(words);
  }
}

template <Dot Kind, int Bits, int... Numbers>
HWY_INLINE void unpack_block(const std::uint32_t* words, Integers* codes, int step,
                             std::integer_sequence<int, Numbers...> /*numbers*/) {
  const Integers all[] = {code_word<Kind, Bits, Numbers>(words)...};
  ((codes[Numbers * step] = all[Numbers]), ...);
}

template <Dot Kind>
HWY_INLINE void add_products(Integers& dots, Integers codes, Integers activations) {
  if constexpr (Kind == Dot::quads) {
    add_quad_products(dots, codes, activations);
  } else {
    add_pair_products<Kind == Dot::fused_pairs>(dots, codes, activations);
  }
}

HWY_INLINE Reals add_run(Reals sums, Integers dots, const Terms& terms, bool has_offset,
                         const RoundedBlock& block, int run) {
  const Reals scale = hn::Mul(terms.scale, hn::Set(reals, block.scale));
  sums = hn::MulAdd(hn::ConvertTo(reals, dots), scale, sums);
  return has_offset ? hn::NegMulAdd(terms.offset, hn::Set(reals, block.sums[run]), sums) : sums;
}

template <Dot Kind, int Bits, int Runs>
HWY_INLINE Reals add_block(Reals sums, const std::uint32_t* words, const RoundedBlock& block,
                           const Terms* terms, bool has_offset) {
  constexpr int count = block_words<Kind>;
  Integers codes[count];
  unpack_block<Kind, Bits>(words, codes, 1, std::make_integer_sequence<int, count>());
  HWY_UNROLL(2)
  for (int run = 0; run < Runs; ++run) {
    Integers dots[] = {hn::Zero(integers), hn::Set(integers, block.starts[run])};
    HWY_UNROLL(16)
    for (int step = 0; step < count / Runs; ++step) {
      const int i = run * count / Runs + step;
      if constexpr (Kind == Dot::quads) {
        add_products<Kind>(dots[0], codes[i], hn::Set(integers, block.words[i]));
        add_products<Kind>(dots[1], codes[i], hn::Set(integers, block.words[count + i]));
      } else {
        add_products<Kind>(dots[i % 2], codes[i], hn::Set(integers, block.words[i]));
      }
    }
    const Integers first = Kind == Dot::quads ? hn::ShiftLeft<8>(dots[0]) : dots[0];
    sums = add_run(sums, hn::Add(first, dots[1]), terms[run], has_offset, block, run);
  }
  return sums;
}

template <Dot Kind, int Bits, int Runs>
void multiply_row_in_runs(const TileProduct& product) {
  constexpr std::int64_t words_ahead = 4096;
  constexpr int vectors = tile_rows / lanes;
  const Weights weights = product.weights;
  const bool has_offset = weights.format.terms() > 1;
  for (std::int64_t i = 0; i < product.tiles; ++i) {
    const std::int64_t tile = product.first_tile + i;
    const std::uint32_t* words = weights.words_of(tile, 0);
    const RoundedBlock* block = product.activations;
    Reals sums[vectors];
    for (Reals& sum : sums) sum = hn::Zero(reals);
    for (std::int64_t first = 0; first < weights.blocks; first += superblock_blocks) {
      const std::int64_t blocks = std::min(superblock_blocks, weights.blocks - first);
      Terms terms[vectors][superblock_blocks * Runs];
      for (int v = 0; v < vectors; ++v)
        load_terms(weights, tile, v * lanes, first, blocks, terms[v]);
      for (std::int64_t b = 0; b < blocks; ++b, ++block, words += Bits * tile_rows) {
        HWY_UNROLL(8)
        for (int word = 0; word < Bits; ++word) {
          __builtin_prefetch(words + words_ahead + word * tile_rows, 0, 2);
        }
        for (int v = 0; v < vectors; ++v) {
          sums[v] = add_block<Kind, Bits, Runs>(sums[v], words + v * lanes, *block,
                                                terms[v] + b * Runs, has_offset);
        }
      }
    }
    for (int v = 0; v < vectors; ++v) {
      hn::Store(sums[v], reals, product.sums + i * tile_rows + v * lanes);
    }
  }
}

template <Dot Kind, int Bits>
void multiply_row(const TileProduct& product) {
  runs_of(product.weights.format) == 1 ? multiply_row_in_runs<Kind, Bits, 1>(product)
                                       : multiply_row_in_runs<Kind, Bits, 2>(product);
}

// A register tile of the product for several rows.
constexpr int panel_vectors = vector_registers / 8;
constexpr int panel_columns = panel_vectors * lanes;
constexpr int register_rows = 4;
/// So many blocks of a panel take at most 20 KiB.
constexpr int panel_blocks = 4;

template <Dot Kind>
struct Panel {
  HWY_INLINE Panel() {}  // NOLINT(modernize-use-equals-default): as for Terms

  Integers codes[panel_blocks][block_words<Kind>][panel_vectors];
  Terms terms[panel_vectors][2 * panel_blocks];
};

/// Columns past the last tile repeat it.
template <Dot Kind, int Bits>
void unpack_panel(const TileProduct& product, std::int64_t column, std::int64_t first_block,
                  std::int64_t blocks, Panel<Kind>& panel) {
  const Weights weights = product.weights;
  for (int vector = 0; vector < panel_vectors; ++vector, column += lanes) {
    const std::int64_t tile = product.first_tile + std::min(column / tile_rows, product.tiles - 1);
    const auto lane = static_cast<int>(column % tile_rows);
    load_terms(weights, tile, lane, first_block, blocks, panel.terms[vector]);
    for (std::int64_t b = 0; b < blocks; ++b) {
      const std::uint32_t* words = weights.words_of(tile, first_block + b) + lane;
      for (int word = 0; word < Bits; ++word) {
        __builtin_prefetch(words + (panel_blocks * Bits + word) * tile_rows, 0, 2);
      }
      unpack_block<Kind, Bits>(words, &panel.codes[b][0][vector], panel_vectors,
                               std::make_integer_sequence<int, block_words<Kind>>());
    }
  }
}

template <Dot Kind, int Rows>
HWY_FLATTEN void multiply_panel(const TileProduct& product, const Panel<Kind>& panel,
                                std::int64_t blocks, const RoundedBlock* activations, float* sums) {
  const bool has_offset = product.weights.format.terms() > 1;
  const int runs = runs_of(product.weights.format);
  const int run_words = block_words<Kind> / runs;
  const std::int64_t block_step = product.block_step;
  for (std::int64_t b = 0; b < blocks; ++b, activations += block_step) {
    for (int run = 0; run < runs; ++run) {
      Integers dots[Rows][panel_vectors];
      const auto for_each_sum = [&](const auto& body) HWY_ATTR {
        HWY_UNROLL(4)
        for (int row = 0; row < Rows; ++row) {
          HWY_UNROLL(4)
          for (int v = 0; v < panel_vectors; ++v) body(row, v);
        }
      };
      const auto add_words = [&](int skipped) HWY_ATTR {
        const int end = (run + 1) * run_words;
        int i = run * run_words;
        do {
          for_each_sum([&](int row, int v) HWY_ATTR {
            add_products<Kind>(dots[row][v], panel.codes[b][i][v],
                               hn::Set(integers, activations[row].words[skipped + i]));
          });
        } while (++i < end);
      };
      for_each_sum([&](int row, int v) HWY_ATTR {
        dots[row][v] = hn::Set(integers, Kind == Dot::quads ? 0 : activations[row].starts[run]);
      });
      add_words(0);
      if constexpr (Kind == Dot::quads) {
        for_each_sum([&](int row, int v) HWY_ATTR {
          dots[row][v] = hn::Add(hn::ShiftLeft<8>(dots[row][v]),
                                 hn::Set(integers, activations[row].starts[run]));
        });
        add_words(BlockFormat::quads);
      }
      const auto add_runs = [&](bool subtracts) HWY_ATTR {
        Reals added[Rows][panel_vectors];
        for_each_sum([&](int row, int v) HWY_ATTR {
          added[row][v] =
              add_run(hn::Load(reals, sums + row * strip_columns + v * lanes), dots[row][v],
                      panel.terms[v][b * runs + run], subtracts, activations[row], run);
        });
        for_each_sum([&](int row, int v) HWY_ATTR {
          hn::Store(added[row][v], reals, sums + row * strip_columns + v * lanes);
        });
      };
      has_offset ? add_runs(true) : add_runs(false);
    }
  }
}

template <Dot Kind, int Bits>
void multiply_rows(const TileProduct& product) {
  constexpr std::array by_rows{multiply_panel<Kind, 1>, multiply_panel<Kind, 2>,
                               multiply_panel<Kind, 3>, multiply_panel<Kind, register_rows>};
  std::fill_n(product.sums, product.rows * strip_columns, 0.0F);
  Panel<Kind> panel;
  for (std::int64_t b = 0; b < product.weights.blocks; b += panel_blocks) {
    const std::int64_t blocks = std::min<std::int64_t>(panel_blocks, product.weights.blocks - b);
    for (std::int64_t column = 0; column < product.tiles * tile_rows; column += panel_columns) {
      unpack_panel<Kind, Bits>(product, column, b, blocks, panel);
      for (std::int64_t row = 0; row < product.rows; row += register_rows) {
        by_rows[std::min<std::int64_t>(register_rows, product.rows - row) - 1](
            product, panel, blocks, product.activations + b * product.block_step + row,
            product.sums + row * strip_columns + column);
      }
    }
  }
}

template <int Bits>
quantized::Kernels kernels_of(bool is_one_row) {
  if constexpr (is_avx || is_neon) {
    // Several rows share the unpacking, and on x86 pairs then take fewer steps.
    constexpr Dot for_rows = is_avx ? Dot::fused_pairs : Dot::quads;
    if (extension() != Extension::none) {
      if (is_one_row) return {round_blocks<Dot::quads>, multiply_row<Dot::quads, Bits>};
      return {round_blocks<for_rows>, multiply_rows<for_rows, Bits>};
    }
  }
  return {round_blocks<Dot::pairs>,
          is_one_row ? multiply_row<Dot::pairs, Bits> : multiply_rows<Dot::pairs, Bits>};
}

}  // namespace

quantized::Kernels quantized_kernels(int bits, bool is_one_row) {
  switch (bits) {
    case 4: return kernels_of<4>(is_one_row);
    case 5: return kernels_of<5>(is_one_row);
    case 6: return kernels_of<6>(is_one_row);
    case 8: return kernels_of<8>(is_one_row);
    default: unhandled();
  }
}

}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

quantized::Kernels quantized::kernels_for(const BlockFormat& format, std::int64_t rows) {
  return TREADLE_FOR_ISA(quantized_kernels)(format.bits, rows == 1);
}

}  // namespace treadle::detail::cpu
#endif
