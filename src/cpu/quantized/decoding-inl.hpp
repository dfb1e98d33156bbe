// Takes codes, scales and offsets out of a tile of weights, with a row in each lane.
// Like all of Highway's "-inl" headers, this is read once per instruction set.
#if defined(TREADLE_CPU_QUANTIZED_DECODING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_QUANTIZED_DECODING_INL
#undef TREADLE_CPU_QUANTIZED_DECODING_INL
#else
#define TREADLE_CPU_QUANTIZED_DECODING_INL
#endif

#include "cpu/narrow/instructions-inl.hpp"
#include "cpu/quantized/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using quantized::block_depth;
using quantized::runs_of;
using quantized::tile_rows;
using quantized::Weights;

constexpr hn::CappedTag<float, tile_rows> reals;
constexpr hn::RebindToSigned<decltype(reals)> integers;
using Reals = hn::Vec<decltype(reals)>;
using Integers = hn::Vec<decltype(integers)>;
constexpr int lanes = lanes_of<decltype(reals)>;
constexpr int block_pairs = block_depth / 2;
constexpr std::int64_t superblock_blocks = BlockFormat::superblock_depth / block_depth;

HWY_INLINE Integers each_lane(std::uint32_t bits) {
  return hn::Set(integers, static_cast<std::int32_t>(bits));
}

/// The codes of a quad that `Kept` picks, after `Skipped` of its bytes.
template <int Bits, int Quad, int Skipped, std::uint32_t Kept>
HWY_INLINE Integers codes_of(const std::uint32_t* words) {
  const auto word = [&](int number) HWY_ATTR {
    return hn::LoadU(integers, reinterpret_cast<const std::int32_t*>(words + number * tile_rows));
  };
  if constexpr (Bits == 8) {
    return hn::And(hn::ShiftRight<Skipped * 8>(word(Quad)), each_lane(Kept));
  } else {
    const Integers low = hn::And(hn::ShiftRight<Skipped * 8 + Quad % 2 * 4>(word(Quad / 2)),
                                 each_lane(15 * each_byte & Kept));
    if constexpr (Bits == 4) return low;
    constexpr HighBits high(Bits, Quad);
    constexpr int shift = Skipped * 8 + high.shift - 4;
    const Integers moved =
        hn::ShiftLeft<std::max(-shift, 0)>(hn::ShiftRight<std::max(shift, 0)>(word(high.word)));
    return hn::OrAnd(low, moved, each_lane(high.mask << 4 & Kept));
  }
}

template <int Bits, int Quad>
HWY_INLINE Integers code_quads(const std::uint32_t* words) {
  return codes_of<Bits, Quad, 0, 0xffffffff>(words);
}

/// Pairs are a quad's first and third code, and then its second and fourth.
template <int Bits, int Pair>
HWY_INLINE Integers code_pairs(const std::uint32_t* words) {
  return codes_of<Bits, Pair / 2, Pair % 2, 0x00ff00ff>(words);
}

/// Where a block's value number `i` goes to meet its code in a pair, and the other way round.
constexpr int pair_place(int i) { return (i & ~3) | (i & 1) << 1 | (i & 2) >> 1; }

HWY_INLINE Integers in_pair_order(Integers values) {
  static constexpr auto order = [] {
    std::array<std::int32_t, lanes> places{};
    for (int i = 0; i < lanes; ++i) places[i] = pair_place(i);
    return places;
  }();
  return hn::TableLookupLanes(values, hn::SetTableIndices(integers, order.data()));
}

/// weight = scale * (code - midpoint) - offset
struct Terms {
  // On Arm, GCC would build an implicit constructor for another target than its vectors'.
  HWY_INLINE Terms() {}  // NOLINT(modernize-use-equals-default)
  HWY_INLINE Terms(Reals scale, Reals offset) : scale(scale), offset(offset) {}

  Reals scale;
  Reals offset;
};

template <class Scale>
HWY_INLINE void load_terms_as(const Weights& weights, std::int64_t tile, int lane,
                              std::int64_t first_block, std::int64_t blocks, Terms* terms) {
  // In elements. The hardware would lose these slow streams among the codes.
  constexpr std::int64_t ahead = 512;
  const BlockFormat& format = weights.format;
  const std::int64_t runs = blocks * runs_of(format);
  const int run_shift = std::min(format.group_shift, 5);
  const std::int64_t first_k = first_block * block_depth;
  const std::int64_t step = format.terms() * tile_rows;
  const auto load_term = [&](Reals Terms::*term, std::int64_t shift) HWY_ATTR {
    const Scale* const scales =
        static_cast<const Scale*>(weights.scales) + weights.scale_place(tile, first_k) + shift;
    if (!format.has_factors) {
      for (std::int64_t run = 0; run < runs; ++run) {
        const Scale* const scale = scales + (run >> (format.group_shift - run_shift)) * step;
        __builtin_prefetch(scale + ahead, 0, 2);
        terms[run].*term = load_widened(reals, scale, Whole{});
      }
      return;
    }
    __builtin_prefetch(scales + ahead, 0, 2);
    const Reals shared = load_widened(reals, scales, Whole{});
    const hn::Rebind<std::int8_t, decltype(reals)> bytes;
    const std::int8_t* const factors =
        weights.factors + weights.factor_place(tile, first_k) + shift;
    for (std::int64_t run = 0; run < runs; ++run) {
      const std::int8_t* const factor = factors + (run >> (format.group_shift - run_shift)) * step;
      __builtin_prefetch(factor + 2 * ahead, 0, 2);
      terms[run].*term =
          hn::Mul(shared, hn::ConvertTo(reals, hn::PromoteTo(integers, hn::LoadU(bytes, factor))));
    }
  };
  load_term(&Terms::scale, lane);
  if (format.terms() > 1) load_term(&Terms::offset, tile_rows + lane);
  for (std::int64_t run = 0; format.offset == BlockFormat::Offset::zero_point && run < runs;
       ++run) {
    terms[run].offset = hn::Mul(terms[run].scale, terms[run].offset);
  }
}

/// Those of each run of some blocks, which start on a multiple of a power of two that is no fewer,
/// and lie in one superblock. A format with one term leaves the offsets unset.
HWY_FLATTEN HWY_MAYBE_UNUSED void load_terms(const Weights& weights, std::int64_t tile, int lane,
                                             std::int64_t first_block, std::int64_t blocks,
                                             Terms* terms) {
  const Weights own = weights;
  if (own.scale_type == float16) {
    load_terms_as<hwy::float16_t>(own, tile, lane, first_block, blocks, terms);
  } else if (own.scale_type == bfloat16) {
    load_terms_as<hwy::bfloat16_t>(own, tile, lane, first_block, blocks, terms);
  } else {
    load_terms_as<float>(own, tile, lane, first_block, blocks, terms);
  }
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
