// Shifts and floored division on vectors.
#if defined(TREADLE_CPU_INTEGERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_INTEGERS_INL
#undef TREADLE_CPU_INTEGERS_INL
#else
#define TREADLE_CPU_INTEGERS_INL
#endif

#include <limits>

#include "core/expr.hpp"
#include "cpu/expr/division.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {

template <Op op, class D, class V>
HWY_INLINE V shifted(D d, V x, V count) {
  using T = hn::TFromD<D>;
  const V last = hn::Set(d, 8 * sizeof(T) - 1);
  const V within = hn::And(count, last);
  const auto is_within = hn::Eq(count, within);
  if constexpr (op == Op::shift_left) {
    return hn::IfThenElseZero(is_within, hn::Shl(x, within));
  } else if constexpr (std::is_signed_v<T>) {
    return hn::Shr(x, hn::IfThenElse(is_within, count, last));
  } else {
    return hn::IfThenElseZero(is_within, hn::Shr(x, within));
  }
}

/// `op`, a floored quotient or remainder, of int32 or float32 values. It works in `d`'s float64
/// lanes, where both are exact unless a float's quotient is long.
template <Op op, class D, class V>
HWY_INLINE V floored(D d, V a, V b) {
  using T = hn::TFromV<V>;
  const hn::DFromV<V> narrow;
  const auto top = hn::PromoteTo(d, a);
  const auto bottom = hn::PromoteTo(d, b);
  const auto quotient = hn::Floor(hn::Div(top, bottom));
  const auto rest = hn::NegMulAdd(quotient, bottom, top);
  if constexpr (std::is_integral_v<T>) {
    const auto value = op == Op::remainder ? rest : quotient;
    // Only the lowest integer over -1 reaches 2^31, which wraps.
    const auto wrapped = hn::IfThenElse(hn::Eq(value, hn::Set(d, 0x1p31)), hn::Neg(value), value);
    return hn::DemoteTo(narrow, hn::IfThenZeroElse(hn::Eq(bottom, hn::Zero(d)), wrapped));
  } else {
    const V usual =
        hn::DemoteTo(narrow, op == Op::remainder ? hn::CopySign(rest, bottom) : quotient);
    // An infinite or NaN operand, or a divisor of 0, leaves a `rest` of NaN.
    const auto is_exact =
        hn::AndNot(hn::IsNaN(rest), hn::Lt(hn::Abs(quotient), hn::Set(d, 0x1p28)));
    if (HWY_LIKELY(hn::AllTrue(d, is_exact))) return usual;
    double exact[lanes_of<D>];
    T tops[lanes_of<D>];
    T bottoms[lanes_of<D>];
    T results[lanes_of<D>];
    hn::StoreU(hn::IfThenElseZero(is_exact, hn::Set(d, 1)), d, exact);
    hn::StoreU(a, narrow, tops);
    hn::StoreU(b, narrow, bottoms);
    hn::StoreU(usual, narrow, results);
    for (std::int64_t i = 0; i < lanes_of<D>; ++i) {
      if (exact[i] != 0) continue;
      results[i] = op == Op::remainder ? floored_remainder(tops[i], bottoms[i])
                                       : quotient_rounded_down(tops[i], bottoms[i]);
    }
    return hn::LoadU(narrow, results);
  }
}

}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
