// Folds each row of a chunk to one value, whichever way the chunk lies.
#if defined(TREADLE_CPU_FOLDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_FOLDS_INL
#undef TREADLE_CPU_FOLDS_INL
#else
#define TREADLE_CPU_FOLDS_INL
#endif

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "cpu/reduce/chunk.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {

struct Sum {
  template <class T>
  static constexpr T neutral = 0;

  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    return hn::Add(a, b);
  }
  template <class V>
  static HWY_INLINE auto of_lanes(V value) {
    using T = hn::TFromV<V>;
    if constexpr (std::is_integral_v<T>) {
      // GCC's AVX-512 intrinsics end with a signed scalar sum, which must not overflow.
      std::array<T, hn::MaxLanes(hn::DFromV<V>())> lanes{};
      hn::StoreU(value, hn::DFromV<V>(), lanes.data());
      std::uint64_t total = 0;
      for (const T lane : lanes) total += static_cast<std::uint64_t>(lane);
      return static_cast<T>(total);
    } else {
      return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), value));
    }
  }
};

/// Without `KeepsNan` it is faster, and a row that holds NaN may give any of its values.
template <bool Largest, bool KeepsNan = true>
struct Extreme {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T neutral = Limits::has_infinity ? (Largest ? -1 : 1) * Limits::infinity()
                                                    : (Largest ? Limits::min() : Limits::max());

  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    if constexpr (KeepsNan) return Largest ? maximum(a, b) : minimum(a, b);
    return Largest ? hn::Max(a, b) : hn::Min(a, b);
  }
  template <class V, class T = hn::TFromV<V>>
  static HWY_INLINE T of_lanes(V value) {
    const hn::DFromV<V> d;
    if constexpr (KeepsNan && std::is_floating_point_v<T>) {
      if (!hn::AllFalse(d, hn::IsNaN(value))) return std::numeric_limits<T>::quiet_NaN();
    }
    // Highway's emulated vectors start this fold from a finite value.
    if constexpr (HWY_TARGET == HWY_EMU128 && std::is_floating_point_v<T>) {
      if (hn::AllTrue(d, hn::Eq(value, hn::Set(d, neutral<T>)))) return neutral<T>;
    }
    return hn::GetLane(Largest ? hn::MaxOfLanes(d, value) : hn::MinOfLanes(d, value));
  }
};

/// Where a vector lies in a chunk: at `position` in `line`.
template <bool Across, class Lanes>
struct Place {
  std::int64_t line;
  std::int64_t position;
  Lanes lanes;

  template <class T>
  HWY_INLINE auto read(const T* lines, std::int64_t step) const {
    return load(hn::ScalableTag<T>(), lines + line * step + position, lanes);
  }
  template <class V, class T>
  HWY_INLINE void write(V value, T* lines, std::int64_t step) const {
    store(value, hn::ScalableTag<T>(), lines + line * step + position, lanes);
  }
  /// Asks for the same place in other lines. It cannot fault, wherever they are.
  template <class T>
  HWY_INLINE void prefetch(const T* lines, std::int64_t step) const {
    __builtin_prefetch(lines + line * step + position, 0, 2);
  }
  /// Each lane's entry in an array that has one per row.
  template <class T>
  HWY_INLINE auto of_row(const T* entries) const {
    const hn::ScalableTag<T> d;
    return Across ? load(d, entries + position, lanes) : hn::Set(d, entries[line]);
  }
};

template <bool Across, class Lanes>
HWY_INLINE Place<Across, Lanes> place(std::int64_t line, std::int64_t position, Lanes lanes) {
  return {line, position, lanes};
}

/// Four chains hide the latency of a step. They restart often, which keeps a sum's error small.
template <class Fold, class T, class Term>
HWY_INLINE T fold_along(std::int64_t line, std::int64_t length, Term term) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  const auto neutral = hn::Set(d, Fold::template neutral<T>);
  auto total = neutral;
  std::int64_t i = 0;
  while (i + 4 * lanes <= length) {
    decltype(total) chains[4] = {neutral, neutral, neutral, neutral};
    const std::int64_t end = std::min(length, i + 128 * lanes);
    for (; i + 4 * lanes <= end; i += 4 * lanes) {
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) {
        chains[k] = Fold::combine(chains[k], term(place<false>(line, i + k * lanes, Whole{})));
      }
    }
    total = Fold::combine(total, Fold::combine(Fold::combine(chains[0], chains[1]),
                                               Fold::combine(chains[2], chains[3])));
  }
  for_each_vector(d, i, length, [&](std::int64_t position, auto part) HWY_ATTR {
    total = Fold::combine(total, padded(term(place<false>(line, position, part)), neutral, part));
  });
  return Fold::of_lanes(total);
}

/// Folds lines [first, first + Count) into `totals`.
template <class Fold, int Count, class T, class Term>
HWY_INLINE void fold_across(std::int64_t first, std::int64_t rows, T* totals, Term term) {
  const hn::ScalableTag<T> d;
  for_each_vector(d, 0, rows, [&](std::int64_t row, auto lanes) HWY_ATTR {
    auto value = term(place<true>(first, row, lanes));
    HWY_UNROLL(4)
    for (int i = 1; i < Count; ++i) {
      value = Fold::combine(value, term(place<true>(first + i, row, lanes)));
    }
    if (first > 0) value = Fold::combine(load(d, totals + row, lanes), value);
    store(value, d, totals + row, lanes);
  });
}

/// Sets `totals[row]` to the fold of `term(place)` over that row.
template <class Fold, class T, class Term>
HWY_NOINLINE HWY_FLATTEN void fold(const Chunk& chunk, T* totals, Term term) {
  const std::int64_t rows = chunk.rows;
  const std::int64_t length = chunk.length;
  if (chunk.across) {
    std::int64_t line = 0;
    for (; line + 4 <= length; line += 4) fold_across<Fold, 4>(line, rows, totals, term);
    for (; line < length; ++line) fold_across<Fold, 1>(line, rows, totals, term);
  } else {
    for (std::int64_t row = 0; row < rows; ++row) {
      totals[row] = fold_along<Fold, T>(row, length, term);
    }
  }
}

/// The term that is the chunk's own element.
template <class T>
struct Elements {
  explicit Elements(const Chunk& chunk)
      : data(static_cast<const T*>(chunk.data)), step(chunk.step) {}

  template <class Where>
  HWY_INLINE auto operator()(Where where) const {
    return where.read(data, step);
  }

  const T* data;
  std::int64_t step;
};

}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
