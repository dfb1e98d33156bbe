// The kernels that slide a window over a padded patch of an image, and the copy that makes one.
//
// A fold keeps up to eight positions in registers while it walks through the taps, so each weight
// and each tap's offset is loaded once for all of them.
#include <type_traits>

#include "core/types.hpp"
#include "cpu/isa.hpp"
#include "cpu/linear/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linear/window_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Kind = Fold::Kind;

template <class V>
HWY_INLINE V max_keeping_nan(V best, V next) {
  if constexpr (!std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::Max(best, next);
  } else if constexpr (HWY_ARCH_X86 != 0 && HWY_TARGET < HWY_EMU128) {
    // Here Max gives its second argument if either is NaN, and setting more bits keeps NaN a NaN.
    return hn::Or(hn::Max(next, best), hn::IfThenElseZero(hn::IsNaN(next), next));
  } else {
    return hn::IfThenElse(hn::Or(hn::Gt(next, best), hn::IsNaN(next)), next, best);
  }
}

/// One vector, `lane` elements in, at each of `Count` positions from `first` on.
template <class T, Kind kind, int Count>
HWY_INLINE void fold_vector(const Fold& fold, std::int64_t first, std::int64_t lane) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  constexpr bool weighs = kind == Kind::weigh_taps || kind == Kind::weigh_lanes;
  const std::int64_t step = fold.source_step;
  const T* const source = static_cast<const T*>(fold.source) + first * step + lane;
  const T* const weights = static_cast<const T*>(fold.weights);

  const T* from[Count];
  V values[Count];
  HWY_UNROLL(8)
  for (int i = 0; i < Count; ++i) {
    from[i] = source + i * step;
    // Otherwise GCC finds each address by adding to the one before, which halves the speed.
    asm("" : "+r"(from[i]));
    values[i] = weighs ? hn::Zero(d) : hn::LoadU(d, from[i] + fold.taps[0]);
  }
  for (std::int64_t tap = weighs ? 0 : 1; tap < fold.tap_count; ++tap) {
    const std::int64_t at = fold.taps[tap];
    V weight = hn::Zero(d);
    if (kind == Kind::weigh_taps) weight = hn::Set(d, weights[tap]);
    if (kind == Kind::weigh_lanes) weight = hn::LoadU(d, weights + tap * fold.weight_step + lane);
    HWY_UNROLL(8)
    for (int i = 0; i < Count; ++i) {
      const V next = hn::LoadU(d, from[i] + at);
      if constexpr (weighs) {
        values[i] = hn::MulAdd(weight, next, values[i]);
      } else {
        values[i] = kind == Kind::sum ? hn::Add(values[i], next) : max_keeping_nan(values[i], next);
      }
    }
  }

  const std::int64_t out_step = fold.out_step;
  T* const out = static_cast<T*>(fold.out) + first * out_step + lane;
  if (!weighs && fold.accumulates) {
    HWY_UNROLL(8)
    for (int i = 0; i < Count; ++i) {
      const V held = hn::LoadU(d, out + i * out_step);
      values[i] = kind == Kind::sum ? hn::Add(values[i], held) : max_keeping_nan(values[i], held);
    }
  }
  if (const T* const bias = static_cast<const T*>(fold.bias); weighs && bias != nullptr) {
    const V term = kind == Kind::weigh_taps ? hn::Set(d, *bias) : hn::LoadU(d, bias + lane);
    HWY_UNROLL(8)
    for (int i = 0; i < Count; ++i) values[i] = hn::Add(values[i], term);
  }
  if constexpr (kind == Kind::sum) {
    if (const T* const divisors = static_cast<const T*>(fold.divisors); divisors != nullptr) {
      HWY_UNROLL(8)
      for (int i = 0; i < Count; ++i) {
        values[i] = hn::Div(values[i], hn::LoadU(d, divisors + (first + i) * hn::Lanes(d)));
      }
    }
  }
  HWY_UNROLL(8)
  for (int i = 0; i < Count; ++i) hn::StoreU(values[i], d, out + i * out_step);
}

template <class T, Kind kind, int Count = 8>
void fold_from(const Fold& fold, std::int64_t position) {
  constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));
  for (; position + Count <= fold.positions; position += Count) {
    for (std::int64_t vector = 0; vector < fold.vectors; ++vector) {
      for (const Lookahead& ahead : fold.lookaheads) {
        const std::int64_t first = (position * fold.vectors + vector * Count) * ahead.bytes;
        for (std::int64_t i = 0; i < Count * ahead.bytes; i += 64)
          hwy::Prefetch(ahead.data + first + i);
      }
      fold_vector<T, kind, Count>(fold, position, vector * lanes);
    }
  }
  if constexpr (Count > 1) fold_from<T, kind, Count / 2>(fold, position);
}

template <class T>
void fold_taps(const Fold& fold) {
  if constexpr (std::is_floating_point_v<T>) {
    switch (fold.kind) {
      case Kind::weigh_taps: return fold_from<T, Kind::weigh_taps>(fold, 0);
      case Kind::weigh_lanes: return fold_from<T, Kind::weigh_lanes>(fold, 0);
      case Kind::sum: return fold_from<T, Kind::sum>(fold, 0);
      case Kind::max: break;
    }
  }
  fold_from<T, Kind::max>(fold, 0);
}

/// The last vector of a row overlaps the one before it, so nothing is touched past the row's end.
template <int Step, class D, class T>
HWY_INLINE void copy_row(D d, const T* from, T* to, std::int64_t columns) {
  constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(D()));
  const std::int64_t last = columns - lanes;
  if constexpr (Step == 1 || lanes == 1) {
    for (std::int64_t i = 0; i < last; i += lanes) {
      hn::StoreU(hn::LoadU(d, from + i * Step), d, to + i);
    }
    hn::StoreU(hn::LoadU(d, from + last * Step), d, to + last);
  } else {
#if HWY_TARGET != HWY_SCALAR
    for (std::int64_t i = 0; i < last; i += lanes) {
      const T* const pairs = from + 2 * i;
      hn::StoreU(hn::ConcatEven(d, hn::LoadU(d, pairs + lanes), hn::LoadU(d, pairs)), d, to + i);
    }
    const T* const pairs = from + 2 * last - 1;
    hn::StoreU(hn::ConcatOdd(d, hn::LoadU(d, pairs + lanes), hn::LoadU(d, pairs)), d, to + last);
#endif
  }
}

/// With the widest vectors that fit in a row.
template <class T, int Step, std::size_t Lanes = hn::MaxLanes(hn::ScalableTag<T>())>
void copy_rows_by(const RowCopy& job) {
  if constexpr (Lanes > 1) {
    if (job.columns < static_cast<std::int64_t>(Lanes) + Step - 1) {
      return copy_rows_by<T, Step, Lanes / 2>(job);
    }
  }
  const RowCopy copy = job;  // a vector store may alias anything but a local
  for (std::int64_t plane = 0; plane < copy.planes; ++plane) {
    const T* const from = static_cast<const T*>(copy.from) + plane * copy.from_plane;
    T* const to = static_cast<T*>(copy.to) + plane * copy.to_plane;
    for (std::int64_t row = 0; row < copy.rows; ++row) {
      copy_row<Step>(hn::CappedTag<T, Lanes>(), from + row * copy.from_row, to + row * copy.to_row,
                     copy.columns);
    }
  }
}

template <class T>
void copy_rows(const RowCopy& copy) {
  copy.from_column == 1 ? copy_rows_by<T, 1>(copy) : copy_rows_by<T, 2>(copy);
}

}  // namespace

WindowKernels choose_window_kernels(DType compute) {
  // Copying only moves bits, so one kernel serves both types of a size.
  switch (computed_as(compute)) {
    case ComputeType::float32: return {fold_taps<float>, copy_rows<float>};
    case ComputeType::float64: return {fold_taps<double>, copy_rows<double>};
    case ComputeType::int32: return {fold_taps<std::int32_t>, copy_rows<float>};
    case ComputeType::int64: return {fold_taps<std::int64_t>, copy_rows<double>};
    case ComputeType::uint32: return {fold_taps<std::uint32_t>, copy_rows<float>};
    case ComputeType::uint64: return {fold_taps<std::uint64_t>, copy_rows<double>};
    case ComputeType::bool_: break;
  }
  unhandled();
}

}  // namespace treadle::detail::cpu::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu::linear {

WindowKernels window_kernels(DType compute) {
  return TREADLE_FOR_ISA(choose_window_kernels)(compute);
}

}  // namespace treadle::detail::cpu::linear
#endif
