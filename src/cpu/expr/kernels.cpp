// One loop serves every operation that has a vector form. An argument that repeats is spread over
// a few vectors, which the loop then reads without moving on.
#include "cpu/expr/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/activation_terms.hpp"
#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/expr/kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/expr/integers-inl.hpp"
#include "cpu/expr/maths-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using Flag = std::uint8_t;

/// The mask of `d`'s lanes whose flags are false.
template <class D, class V>
HWY_INLINE auto where_false(D /*d*/, V flags) {
  const hn::RebindToUnsigned<D> bits;
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    return hn::Eq(flags, hn::Zero(bits));
  } else if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::Eq(hn::PromoteTo(bits, flags), hn::Zero(bits));
  } else {
    return hn::Eq(hn::PromoteTo(bits, hn::PromoteTo(hn::Rebind<std::uint32_t, D>(), flags)),
                  hn::Zero(bits));
  }
}

template <class D>
HWY_INLINE auto flags_of(D /*d*/, hn::Mask<D> mask) {
  const hn::RebindToUnsigned<D> bits;
  const auto ones = hn::IfThenElseZero(hn::RebindMask(bits, mask), hn::Set(bits, 1));
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    return ones;
  } else {
    return hn::TruncateTo(hn::Rebind<Flag, D>(), ones);
  }
}

template <Op op, class D, class V>
HWY_INLINE V compute([[maybe_unused]] D d, V x) {
  if constexpr (op == Op::bit_cast) return x;
  if constexpr (op == Op::negative) return hn::Neg(x);
  if constexpr (op == Op::abs) return hn::Abs(x);
  if constexpr (op == Op::sqrt) return hn::Sqrt(x);
  if constexpr (op == Op::rsqrt) return hn::Div(hn::Set(d, 1), hn::Sqrt(x));
  if constexpr (op == Op::exp) return maths::exp(x);
  if constexpr (op == Op::expm1) return maths::expm1(x);
  if constexpr (op == Op::log) return maths::log(x);
  if constexpr (op == Op::log1p) return maths::log1p(x);
  if constexpr (op == Op::log2) return maths::log<2>(x);
  if constexpr (op == Op::log10) return maths::log<10>(x);
  if constexpr (op == Op::sin) return maths::sin(x);
  if constexpr (op == Op::cos) return maths::cos(x);
  if constexpr (op == Op::erf) return maths::erf(x);
  if constexpr (op == Op::tanh) return maths::tanh(x);
  // Where there is no instruction for these, Highway loses the sign of a zero.
  if constexpr (op == Op::floor) return hn::CopySign(hn::Floor(x), x);
  if constexpr (op == Op::ceil) return hn::CopySign(hn::Ceil(x), x);
  if constexpr (op == Op::trunc) return hn::CopySign(hn::Trunc(x), x);
  if constexpr (op == Op::round) return hn::CopySign(hn::Round(x), x);
  if constexpr (op == Op::bitwise_not) return hn::Not(x);
  if constexpr (op == Op::logical_not) return flags_of(d, where_false(d, x));
}

template <Composite composite, class D, class V>
HWY_INLINE V compute(D d, V x) {
  if constexpr (composite == Composite::gelu) return maths::gelu(x);
  if constexpr (composite == Composite::hardswish) {
    const V three = hn::Set(d, 3);
    const V curve = hn::Mul(hn::Mul(x, hn::Add(x, three)), hn::Set(d, 1.0F / 6));
    return hn::IfThenElse(hn::Ge(x, three), x,
                          hn::IfThenZeroElse(hn::Le(x, hn::Neg(three)), curve));
  }
  if constexpr (composite == Composite::mish) {
    const V e = maths::exp(maths::at_most(x, mish_ceiling));
    const V n = hn::Mul(e, hn::Add(e, hn::Set(d, 2)));
    return hn::Mul(maths::at_least(x, gate_floor), hn::Div(n, hn::Add(n, hn::Set(d, 2))));
  }
  const V top = composite == Composite::silu ? maths::at_least(x, gate_floor) : hn::Set(d, 1);
  return hn::Div(top, hn::Add(maths::exp(hn::Neg(x)), hn::Set(d, 1)));
}

template <Op op, class D, class V>
HWY_INLINE auto compute([[maybe_unused]] D d, V a, V b) {
  if constexpr (op == Op::add) return hn::Add(a, b);
  if constexpr (op == Op::subtract) return hn::Sub(a, b);
  if constexpr (op == Op::multiply) return hn::Mul(a, b);
  if constexpr (op == Op::divide) return hn::Div(a, b);
  if constexpr (op == Op::maximum) return maximum(a, b);
  if constexpr (op == Op::minimum) return minimum(a, b);
  if constexpr (op == Op::floor_divide || op == Op::remainder) return floored<op>(d, a, b);
  if constexpr (op == Op::bitwise_and) return hn::And(a, b);
  if constexpr (op == Op::bitwise_or) return hn::Or(a, b);
  if constexpr (op == Op::bitwise_xor) return hn::Xor(a, b);
  if constexpr (op == Op::shift_left || op == Op::shift_right) return shifted<op>(d, a, b);
  if constexpr (op == Op::atan2) return maths::atan2(a, b);
  if constexpr (op == Op::copysign) return hn::CopySign(a, b);
  if constexpr (op == Op::pow) {
    return hn::DemoteTo(hn::DFromV<V>(),
                        maths::pow_of_floats(hn::PromoteTo(d, a), hn::PromoteTo(d, b)));
  }
  if constexpr (op == Op::equal) return flags_of(d, hn::Eq(a, b));
  if constexpr (op == Op::not_equal) return flags_of(d, hn::Not(hn::Eq(a, b)));
  if constexpr (op == Op::less) return flags_of(d, hn::Lt(a, b));
  if constexpr (op == Op::less_equal) return flags_of(d, hn::Or(hn::Lt(a, b), hn::Eq(a, b)));
  if constexpr (op == Op::logical_and) return flags_of(d, hn::Not(where_false(d, hn::Min(a, b))));
  if constexpr (op == Op::logical_or) return flags_of(d, hn::Not(where_false(d, hn::Or(a, b))));
}

template <Op op, class D, class Flags, class V>
HWY_INLINE V compute(D d, Flags condition, V yes, V no) {
  return hn::IfThenElse(where_false(d, condition), no, yes);
}

template <Pair pair, class D, class V>
HWY_INLINE V compute(D /*d*/, V a, V b, V c) {
  if constexpr (pair == Pair::multiply_add) return hn::MulAdd(a, b, c);
  if constexpr (pair == Pair::multiply_subtract) return hn::MulSub(a, b, c);
  if constexpr (pair == Pair::add_multiply) return hn::Mul(hn::Add(a, b), c);
  if constexpr (pair == Pair::subtract_multiply) return hn::Mul(hn::Sub(a, b), c);
  if constexpr (pair == Pair::multiply_multiply) return hn::Mul(hn::Mul(a, b), c);
  if constexpr (pair == Pair::maximum_multiply) return hn::Mul(maximum(a, b), c);
  if constexpr (pair == Pair::add_maximum) return maximum(hn::Add(a, b), c);
  if constexpr (pair == Pair::maximum_minimum) return minimum(maximum(a, b), c);
  if constexpr (pair == Pair::add_divide) return hn::Div(c, hn::Add(a, b));
}

template <Pair pair, class D, class V>
HWY_INLINE V compute(D /*d*/, V a, V b, V yes, V no) {
  return hn::IfThenElse(hn::Lt(a, b), yes, no);
}

template <Coding coding, class D, class V>
HWY_INLINE auto compute(D d, V x, V scale, V zero_point) {
  constexpr float lowest = coding == Coding::to_int8 ? -128 : 0;
  const V code = hn::Add(hn::Round(hn::Div(x, scale)), zero_point);
  const V number = hn::IfThenZeroElse(hn::IsNaN(code), code);
  const V bounded = hn::Min(hn::Max(number, hn::Set(d, lowest)), hn::Set(d, lowest + 255));
  const auto whole = hn::ConvertTo(hn::RebindToSigned<D>(), bounded);
  return hn::TruncateTo(hn::Rebind<std::uint8_t, D>(),
                        hn::BitCast(hn::RebindToUnsigned<D>(), whole));
}

template <Coding coding, class D, class Integers, class V>
HWY_INLINE V compute(D d, Integers sums, Integers offset, V scale, V bias) {
  return hn::MulAdd(hn::ConvertTo(d, hn::Sub(sums, offset)), scale, bias);
}

/// Reads an argument in groups of `Group` elements. `spread` has room for one group.
template <class D, std::int64_t Group>
class Reader {
 public:
  using T = hn::TFromD<D>;

  HWY_INLINE Reader(Argument argument, void* spread) : next_(static_cast<const T*>(argument.data)) {
    if (!argument.repeats) return;
    T value;
    std::memcpy(&value, next_, sizeof value);
    for (std::int64_t i = 0; i < Group; i += lanes_of<D>) {
      hn::StoreU(hn::Set(D(), value), D(), static_cast<T*>(spread) + i);
    }
    next_ = static_cast<const T*>(spread);
    step_ = 0;
  }

  template <class Lanes>
  HWY_INLINE hn::Vec<D> at(std::int64_t position, Lanes lanes) const {
    return load(D(), next_ + position, lanes);
  }
  HWY_INLINE void advance() { next_ += step_; }

 private:
  const T* next_;
  std::int64_t step_ = Group;
};

template <auto op, int Unroll, class D, class Out, class... Readers>
HWY_INLINE void run_sweep(D d, const Sweep& sweep, Readers... readers) {
  const hn::Rebind<Out, D> d_out;
  constexpr std::int64_t group = Unroll * lanes_of<D>;
  constexpr std::int64_t group_bytes = group * sizeof(hn::TFromD<D>);
  constexpr bool can_stream = is_avx && sizeof(Out) == sizeof(hn::TFromD<D>);
  const bool streams = can_stream && sweep.streams;
  Prefetcher prefetcher(sweep.upcoming);
  auto* out = static_cast<Out*>(sweep.out);
  std::int64_t count = sweep.count;
  for (; count >= group; count -= group, out += group) {
    prefetcher.advance(group_bytes);
    hn::Vec<decltype(d_out)> results[Unroll];
    HWY_UNROLL(4)
    for (int i = 0; i < Unroll; ++i) {
      results[i] = compute<op>(d, readers.at(i * lanes_of<D>, Whole{})...);
    }
    (readers.advance(), ...);
    if (streams) {
      HWY_UNROLL(4)
      for (int i = 0; i < Unroll; ++i) stream_vector(results[i], d_out, out + i * lanes_of<D>);
    } else {
      HWY_UNROLL(4)
      for (int i = 0; i < Unroll; ++i) hn::StoreU(results[i], d_out, out + i * lanes_of<D>);
    }
  }
  for_each_vector(d, 0, count % group, [&](std::int64_t i, auto lanes) HWY_ATTR {
    store(compute<op>(d, readers.at(i, lanes)...), d_out, out + i, lanes);
  });
}

template <auto op, int Unroll, class Lane, class Out, class... In, std::size_t... I>
HWY_INLINE void read_and_sweep(const Sweep& sweep, std::index_sequence<I...> /*positions*/) {
  using D = hn::ScalableTag<Lane>;
  constexpr std::int64_t group = Unroll * lanes_of<D>;
  HWY_ALIGN std::byte spread[sizeof...(In)][group * sizeof(Lane)];
  run_sweep<op, Unroll, D, Out>(D(), sweep,
                                Reader<hn::Rebind<In, D>, group>(sweep.arguments[I], spread[I])...);
}

/// A Kernel that works on as many elements at once as a vector has of `Lane`.
template <auto op, int Unroll, class Lane, class Out, class... In>
HWY_FLATTEN void kernel(const Sweep& sweep) {
  read_and_sweep<op, Unroll, Lane, Out, In...>(sweep, std::index_sequence_for<In...>());
}

// Only the common type is worth the larger code.
template <class T>
constexpr int unroll = std::is_same_v<T, float>&& HWY_TARGET != HWY_SCALAR ? 4 : 1;

template <auto op, class T>
constexpr Kernel unary = kernel<op, unroll<T>, T, T, T>;
template <class Bits>
constexpr Kernel selection = kernel<Op::select, 1, Bits, Bits, Flag, Bits, Bits>;
template <Pair pair, class T>
constexpr Kernel ternary = kernel<pair, unroll<T>, T, T, T, T, T>;

/// `kernel`, or null unless `Exists`.
template <bool Exists, Op op, int Unroll, class Lane, class Out, class... In>
constexpr Kernel kernel_if() {
  if constexpr (Exists) return kernel<op, Unroll, Lane, Out, In...>;
  return nullptr;
}

template <bool Exists, Op op, class T, int Unroll = unroll<T>>
constexpr Kernel unary_if = kernel_if<Exists, op, Unroll, T, T, T>();
template <bool Exists, Op op, class T>
constexpr Kernel binary_if = kernel_if<Exists, op, unroll<T>, T, T, T, T>();
template <bool Exists, Op op, class T>
constexpr Kernel comparison_if = kernel_if<Exists, op, 1, T, Flag, T, T>();

template <class T>
Kernel vector_kernel_of(Op op) {
  constexpr bool flag = std::is_same_v<T, Flag>;
  constexpr bool number = !flag;
  constexpr bool real = std::is_floating_point_v<T>;
  constexpr bool single = std::is_same_v<T, float>;
  constexpr bool multiplies = real || std::is_same_v<T, std::int32_t>;
  // On the targets without vectors, DemoteTo never overflows.
  constexpr bool has_pow = single && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;
  constexpr bool whole = number && !real;
  constexpr bool divides = (single || std::is_same_v<T, std::int32_t>)&&HWY_TARGET != HWY_SCALAR &&
                           HWY_TARGET != HWY_EMU128;
  using Bits = hwy::MakeUnsigned<T>;
  switch (op) {
    // Both copy their first argument.
    case Op::bit_cast:
    case Op::straight_through: return unary_if<number, Op::bit_cast, Bits>;
    case Op::log2: return unary_if<single, Op::log2, T, 1>;
    case Op::log10: return unary_if<single, Op::log10, T, 1>;
    case Op::floor: return unary_if<real, Op::floor, T, 1>;
    case Op::ceil: return unary_if<real, Op::ceil, T, 1>;
    case Op::trunc: return unary_if<real, Op::trunc, T, 1>;
    case Op::round: return unary_if<real, Op::round, T>;
    case Op::floor_divide: return kernel_if<divides, Op::floor_divide, 1, double, T, T, T>();
    case Op::remainder: return kernel_if<divides, Op::remainder, 1, double, T, T, T>();
    case Op::bitwise_not: return unary_if<whole, Op::bitwise_not, Bits>;
    case Op::bitwise_and: return binary_if<whole, Op::bitwise_and, Bits>;
    case Op::bitwise_or: return binary_if<whole, Op::bitwise_or, Bits>;
    case Op::bitwise_xor: return binary_if<whole, Op::bitwise_xor, Bits>;
    case Op::shift_left: return binary_if<whole, Op::shift_left, Bits>;
    case Op::shift_right: return binary_if<whole, Op::shift_right, T>;
    case Op::atan2: return kernel_if<single, Op::atan2, 1, T, T, T, T>();
    case Op::copysign: return kernel_if<real, Op::copysign, 1, T, T, T, T>();
    case Op::negative: return unary_if<number, Op::negative, T>;
    case Op::abs: return unary_if<number, Op::abs, T>;
    case Op::sqrt: return unary_if<real, Op::sqrt, T>;
    case Op::rsqrt: return unary_if<real, Op::rsqrt, T>;
    case Op::exp: return unary_if<real, Op::exp, T>;
    case Op::expm1: return unary_if<single, Op::expm1, T>;
    case Op::log: return unary_if<single, Op::log, T>;
    case Op::log1p: return unary_if<single, Op::log1p, T>;
    case Op::sin: return unary_if<single, Op::sin, T, 1>;
    case Op::cos: return unary_if<single, Op::cos, T, 1>;
    case Op::erf: return unary_if<single, Op::erf, T>;
    case Op::tanh: return unary_if<single, Op::tanh, T>;
    case Op::logical_not: return unary_if<flag, Op::logical_not, T>;
    case Op::add: return binary_if<number, Op::add, T>;
    // An integer product's zero point is taken out by this.
    case Op::subtract:
      return kernel_if < number, Op::subtract, sizeof(T) == 4 ? unroll<float> : 1, T, T, T, T > ();
    case Op::maximum: return binary_if<number, Op::maximum, T>;
    case Op::minimum: return binary_if<number, Op::minimum, T>;
    case Op::multiply: return binary_if<multiplies, Op::multiply, T>;
    case Op::divide: return binary_if<real, Op::divide, T>;
    case Op::equal: return comparison_if<number, Op::equal, T>;
    case Op::not_equal: return comparison_if<number, Op::not_equal, T>;
    case Op::less: return comparison_if<number, Op::less, T>;
    case Op::less_equal: return comparison_if<number, Op::less_equal, T>;
    case Op::logical_and: return binary_if<flag, Op::logical_and, T>;
    case Op::logical_or: return binary_if<flag, Op::logical_or, T>;
    case Op::pow: return kernel_if<has_pow, Op::pow, 1, double, T, T, T>();
    case Op::select: return selection<hwy::MakeUnsigned<T>>;
    case Op::uniform: return nullptr;
    case Op::input:
    case Op::param:
    case Op::constant:
    case Op::index:
    case Op::result:
    case Op::cast: break;
  }
  unhandled();
}

/// Only where the sign changes the result does an unsigned type have kernels of its own.
template <class T>
Kernel unsigned_kernel_of(Op op) {
  if (op == Op::abs) return unary<Op::bit_cast, T>;
  if (op == Op::maximum) return binary_if<true, Op::maximum, T>;
  if (op == Op::minimum) return binary_if<true, Op::minimum, T>;
  if (op == Op::less) return comparison_if<true, Op::less, T>;
  if (op == Op::less_equal) return comparison_if<true, Op::less_equal, T>;
  if (op == Op::shift_right) return binary_if<true, Op::shift_right, T>;
  if (op == Op::floor_divide || op == Op::remainder) return nullptr;
  return vector_kernel_of<std::make_signed_t<T>>(op);
}

/// Null if the operation has no vector form for that type.
Kernel vector_kernel(Op op, DType type) {
  switch (computed_as(type)) {
    case ComputeType::float32: return vector_kernel_of<float>(op);
    case ComputeType::float64: return vector_kernel_of<double>(op);
    case ComputeType::int32: return vector_kernel_of<std::int32_t>(op);
    case ComputeType::int64: return vector_kernel_of<std::int64_t>(op);
    case ComputeType::uint32: return unsigned_kernel_of<std::uint32_t>(op);
    case ComputeType::uint64: return unsigned_kernel_of<std::uint64_t>(op);
    case ComputeType::bool_: return vector_kernel_of<Flag>(op);
  }
  unhandled();
}

template <class T>
Kernel pair_kernel_of(Pair pair) {
  switch (pair) {
    case Pair::multiply_add: return ternary<Pair::multiply_add, T>;
    case Pair::multiply_subtract: return ternary<Pair::multiply_subtract, T>;
    case Pair::add_multiply: return ternary<Pair::add_multiply, T>;
    case Pair::subtract_multiply: return ternary<Pair::subtract_multiply, T>;
    case Pair::multiply_multiply: return ternary<Pair::multiply_multiply, T>;
    case Pair::maximum_multiply: return ternary<Pair::maximum_multiply, T>;
    case Pair::add_maximum: return ternary<Pair::add_maximum, T>;
    case Pair::maximum_minimum: return ternary<Pair::maximum_minimum, T>;
    case Pair::add_divide: return ternary<Pair::add_divide, T>;
    case Pair::less_select: return kernel<Pair::less_select, unroll<T>, T, T, T, T, T, T>;
  }
  unhandled();
}

Kernel composite_kernel(Composite composite) {
  switch (composite) {
    case Composite::sigmoid: return unary<Composite::sigmoid, float>;
    case Composite::silu: return unary<Composite::silu, float>;
    case Composite::mish: return unary<Composite::mish, float>;
    case Composite::gelu: return unary<Composite::gelu, float>;
    case Composite::hardswish: return unary<Composite::hardswish, float>;
  }
  unhandled();
}

Kernel coding_kernel(Coding coding) {
  using Sum = std::int32_t;
  using T = float;
  switch (coding) {
    case Coding::to_int8: return kernel<Coding::to_int8, unroll<T>, T, std::uint8_t, T, T, T>;
    case Coding::to_uint8: return kernel<Coding::to_uint8, unroll<T>, T, std::uint8_t, T, T, T>;
    case Coding::from_sums: return kernel<Coding::from_sums, unroll<T>, T, T, Sum, Sum, T, T>;
  }
  unhandled();
}

Kernel pair_kernel(Pair pair, DType type) {
  return type == float32 ? pair_kernel_of<float>(pair) : pair_kernel_of<double>(pair);
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

Kernel kernel_for(Op op, DType type) {
  const Kernel kernel = TREADLE_FOR_ISA(vector_kernel)(op, type);
  return kernel != nullptr ? kernel : scalar_kernel(op, type);
}

Kernel kernel_for(Composite composite) { return TREADLE_FOR_ISA(composite_kernel)(composite); }

Kernel kernel_for(Coding coding) { return TREADLE_FOR_ISA(coding_kernel)(coding); }

Kernel kernel_for(Pair pair, DType type) { return TREADLE_FOR_ISA(pair_kernel)(pair, type); }

}  // namespace treadle::detail::cpu
#endif
