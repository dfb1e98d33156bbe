// Decodes weights for AMX. A tile of weights is a panel, and each value is rounded to bfloat16.
#include "cpu/isa.hpp"
#include "cpu/quantized/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/quantized/tile_decoding.cpp"
#include <hwy/foreach_target.h>

#include "cpu/quantized/decoding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

/// Two neighbours along the depth, from each row.
template <int Bits, int Pair>
HWY_INLINE Integers decoded_pair(const std::uint32_t* words, const Terms& terms, Reals midpoint) {
  const auto weight = [&](Integers shifted) HWY_ATTR {
    const Reals code = hn::ConvertTo(reals, hn::And(shifted, each_lane(255)));
    return leading_part(hn::MulSub(hn::Sub(code, midpoint), terms.scale, terms.offset));
  };
  const hn::RebindToUnsigned<decltype(reals)> bits;
  const Integers quad = code_quads<Bits, Pair / 2>(words);
  const auto low = hn::BitCast(bits, weight(hn::ShiftRight<Pair % 2 * 16>(quad)));
  const auto high = hn::BitCast(bits, weight(hn::ShiftRight<Pair % 2 * 16 + 8>(quad)));
  return hn::BitCast(integers, hn::Or(hn::ShiftRight<16>(low), high));
}

template <int Bits, int... Pairs>
HWY_FLATTEN void decode_blocks(const quantized::TileDecoding& job,
                               std::integer_sequence<int, Pairs...> /*pairs*/) {
  const Weights weights = job.weights;
  const Reals midpoint = hn::Set(reals, static_cast<float>(weights.format.midpoint()));
  const int last_run = runs_of(weights.format) - 1;
  auto* panel = reinterpret_cast<std::int32_t*>(job.panel);
  for (std::int64_t block = job.first_block; block < job.first_block + job.blocks; ++block) {
    Terms terms[2] = {{hn::Zero(reals), hn::Zero(reals)}, {hn::Zero(reals), hn::Zero(reals)}};
    load_terms(weights, job.tile, 0, block, 1, terms);
    terms[1] = terms[last_run];
    // Rounding would carry a NaN with all its bits set round to zero.
    for (Terms& each : terms) {
      const auto is_nan = hn::Or(hn::IsNaN(each.scale), hn::IsNaN(each.offset));
      each = {hn::IfThenElse(is_nan, hn::Set(reals, NAN), each.scale),
              hn::IfThenZeroElse(is_nan, each.offset)};
    }
    const std::uint32_t* const words = weights.words_of(job.tile, block);
    const Integers pairs[] = {
        decoded_pair<Bits, Pairs>(words, terms[2 * Pairs / block_pairs], midpoint)...};
    (hn::Store(pairs[Pairs], integers, panel + Pairs * tile_rows), ...);
    panel += block_pairs * tile_rows;
  }
}

void decode_for_tiles(const quantized::TileDecoding& job) {
  constexpr auto pairs = std::make_integer_sequence<int, block_pairs>();
  switch (job.weights.format.bits) {
    case 4: return decode_blocks<4>(job, pairs);
    case 5: return decode_blocks<5>(job, pairs);
    case 6: return decode_blocks<6>(job, pairs);
    case 8: return decode_blocks<8>(job, pairs);
    default: unhandled();
  }
}

#else

void decode_for_tiles(const quantized::TileDecoding& /*job*/) { unhandled(); }

#endif

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

void quantized::decode(const TileDecoding& job) { TREADLE_FOR_ISA(decode_for_tiles)(job); }

}  // namespace treadle::detail::cpu
#endif
