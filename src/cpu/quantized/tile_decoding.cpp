// Decodes weights for AMX. A tile of weights is a panel, and each value becomes one bfloat16, or
// two that add up to it.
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

template <int Bits, int Parts, int Pair>
HWY_INLINE void decode_pair(const std::uint32_t* words, const Terms& terms, Reals midpoint,
                            std::byte* panel, std::int64_t part_step) {
  const auto weight = [&](Integers code) HWY_ATTR {
    return hn::MulSub(hn::Sub(hn::ConvertTo(reals, code), midpoint), terms.scale, terms.offset);
  };
  const Integers quad = code_quads<Bits, Pair / 2>(words);
  Reals even = weight(hn::And(hn::ShiftRight<Pair % 2 * 16>(quad), each_lane(255)));
  Reals odd = weight(hn::And(hn::ShiftRight<Pair % 2 * 16 + 8>(quad), each_lane(255)));
  HWY_UNROLL(2)
  for (int part = 0; part < Parts; ++part) {
    const hn::RebindToUnsigned<decltype(reals)> bits;
    const Reals low = leading_part(even);
    const Reals high = leading_part(odd);
    hn::Store(hn::Or(hn::ShiftRight<16>(hn::BitCast(bits, low)), hn::BitCast(bits, high)), bits,
              reinterpret_cast<std::uint32_t*>(panel + part * part_step) + Pair * tile_rows);
    even = hn::Sub(even, low);
    odd = hn::Sub(odd, high);
  }
}

template <int Bits, int Parts, int... Pairs>
HWY_FLATTEN void decode_blocks(const quantized::TileDecoding& job,
                               std::integer_sequence<int, Pairs...> /*pairs*/) {
  const Weights weights = job.weights;
  const Reals midpoint = hn::Set(reals, static_cast<float>(weights.format.midpoint()));
  const int last_run = runs_of(weights.format) - 1;
  const std::int64_t part_step = job.part_step;
  std::byte* panel = job.panel;
  for (std::int64_t block = job.first_block; block < job.first_block + job.blocks; ++block) {
    Terms terms[2] = {{hn::Zero(reals), hn::Zero(reals)}, {hn::Zero(reals), hn::Zero(reals)}};
    load_terms(weights, job.tile, 0, block, 1, terms);
    const Terms halves[] = {terms[0], terms[last_run]};
    std::uint32_t words[Bits * tile_rows];
    std::copy_n(weights.words_of(job.tile, block), Bits * tile_rows, words);
    (decode_pair<Bits, Parts, Pairs>(words, halves[2 * Pairs / block_pairs], midpoint, panel,
                                     part_step),
     ...);
    panel += sizeof(Integers) * block_pairs;
  }
}

template <int Bits>
void decode_with(const quantized::TileDecoding& job) {
  constexpr auto pairs = std::make_integer_sequence<int, block_pairs>();
  job.parts == 1 ? decode_blocks<Bits, 1>(job, pairs) : decode_blocks<Bits, 2>(job, pairs);
}

void decode_for_tiles(const quantized::TileDecoding& job) {
  switch (job.weights.format.bits) {
    case 4: return decode_with<4>(job);
    case 5: return decode_with<5>(job);
    case 6: return decode_with<6>(job);
    case 8: return decode_with<8>(job);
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
