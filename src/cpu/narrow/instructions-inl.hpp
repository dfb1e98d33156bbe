// Loads that widen 16-bit floats, and the dot-product instructions. Those are written out, so a
// kernel needs no further target: its caller checks `extension()`.
// Like all of Highway's "-inl" headers, this is read once per instruction set.
#if defined(TREADLE_CPU_NARROW_INSTRUCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_NARROW_INSTRUCTIONS_INL
#undef TREADLE_CPU_NARROW_INSTRUCTIONS_INL
#else
#define TREADLE_CPU_NARROW_INSTRUCTIONS_INL
#endif

#include <algorithm>

#include "core/types.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {

inline constexpr bool is_neon = HWY_ARCH_ARM_A64 != 0 && HWY_TARGET == HWY_NEON;
inline constexpr std::int64_t vector_registers = HWY_TARGET == HWY_AVX3 || is_neon ? 32 : 16;

/// `Stored` is the lanes' own type, hwy::float16_t or hwy::bfloat16_t.
template <class D, class Stored, class Lanes>
HWY_INLINE hn::Vec<D> load_widened(D d, const Stored* from, Lanes lanes) {
  if constexpr (std::is_same_v<Stored, hn::TFromD<D>>) {
    return load(d, from, lanes);
  } else {
    const hn::Rebind<std::uint16_t, D> narrow;
    const auto bits = load(narrow, reinterpret_cast<const std::uint16_t*>(from), lanes);
    if constexpr (std::is_same_v<Stored, hwy::bfloat16_t>) {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToSigned<D>(), bits)));
    } else if constexpr (is_avx || is_neon) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<Stored, D>(), bits));
    } else {
      // Highway's own conversion knows no infinity here.
      std::array<std::uint16_t, lanes_of<D>> each{};
      std::array<float, lanes_of<D>> values{};
      hn::StoreU(bits, narrow, each.data());
      std::transform(each.begin(), each.end(), values.begin(), from_float16_bits);
      return hn::LoadU(d, values.data());
    }
  }
}

/// Adds to each int32 lane the products of its two signed halves.
template <bool HasDots, class V>
HWY_INLINE void add_pair_products(V& sums, V a, V b) {
  [[maybe_unused]] const hn::DFromV<V> d;
#if HWY_TARGET == HWY_SCALAR
  const auto low = [](V pair) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
  sums = hn::Add(hn::Add(sums, hn::Mul(low(a), low(b))),
                 hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b)));
#else
  if constexpr (HasDots && is_avx) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
#endif
  } else {
    const hn::Repartition<std::int16_t, decltype(d)> halves;
    V others = hn::Zero(d);
    const V some = hn::ReorderWidenMulAccumulate(d, hn::BitCast(halves, a), hn::BitCast(halves, b),
                                                 hn::Zero(d), others);
    sums = hn::Add(sums, hn::RearrangeToOddPlusEven(some, others));
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // GCC would otherwise regroup the additions, and spill their terms.
    asm("" : "+v"(sums.raw));
#endif
  }
#endif
}

/// Adds to each int32 lane the products of its four bytes, with Extension::integer_dots. Those of
/// `b` are signed. Those of `a` are signed on Arm, and unsigned on x86.
template <class V>
HWY_INLINE void add_quad_products([[maybe_unused]] V& sums, [[maybe_unused]] V a,
                                  [[maybe_unused]] V b) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
  // `sdot`, by its encoding. GNU's assembler takes the name only for a whole file of Armv8.2.
  asm(".irp "
      "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      ".set .Lnumber_v\\n, \\n\n"
      ".endr\n"
      ".inst 0x4e809400 | .Lnumber_%0 | (.Lnumber_%1 << 5) | (.Lnumber_%2 << 16)"
      : "+w"(sums.raw)
      : "w"(a.raw), "w"(b.raw));
#else
  unhandled();
#endif
}

/// Adds to each float32 lane the products of two bfloat16 halves, with Extension::bfloat16_dots.
template <class Reals, class V>
HWY_INLINE void add_bfloat16_products([[maybe_unused]] Reals& sums, [[maybe_unused]] V a,
                                      [[maybe_unused]] V b) {
#if HWY_TARGET == HWY_AVX3
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#else
  unhandled();
#endif
}

/// A finite value's nearest bfloat16, with ties away from zero. The difference is exact.
template <class V>
HWY_INLINE V leading_part(V value) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  const auto raised = hn::Add(hn::BitCast(bits, value), hn::Set(bits, 0x8000));
  return hn::BitCast(d, hn::And(raised, hn::Set(bits, 0xffff0000)));
}

}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
