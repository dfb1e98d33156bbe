// Sums and extremes of a chunk's rows. An arg kind finds the extreme first, and then looks for it
// while the chunk is still in the cache.
#include <cmath>

#include "core/types.hpp"
#include "cpu/isa.hpp"
#include "cpu/reduce/chunk.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/reduce/reduce_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/reduce/folds-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t prefetch_distance = 1024;

template <class Fold, class T>
void summarize(const Chunk& chunk, const Summary& summary) {
  const Elements<T> elements(chunk);
  // On the servers that have AVX-512, the CPU's own prefetcher does not run far enough ahead of a
  // single stream. Elsewhere, a second one gets in its way.
  const bool across = chunk.across;
  const std::int64_t ahead = across ? 4 * chunk.step : prefetch_distance;
  fold<Fold>(chunk, summary.field<T>(0), [=](auto where) HWY_ATTR {
    if (HWY_TARGET == HWY_AVX3 || across) where.prefetch(elements.data + ahead, elements.step);
    return elements(where);
  });
}

template <class Fold, class T>
HWY_FLATTEN void merge(const Summary& left, const Summary& right, const MergeSizes& sizes) {
  const hn::ScalableTag<T> d;
  T* a = left.field<T>(0);
  const T* b = right.field<T>(0);
  for_each_vector(d, 0, sizes.rows, [=](std::int64_t i, auto lanes) HWY_ATTR {
    store(Fold::combine(load(d, a + i, lanes), load(d, b + i, lanes)), d, a + i, lanes);
  });
}

/// If a row has NaN then that is its extreme, so NaN always matches.
template <class V>
HWY_INLINE auto matches(V x, V extreme) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::Or(hn::Eq(x, extreme), hn::IsNaN(x));
  } else {
    return hn::Eq(x, extreme);
  }
}

template <class T>
std::int64_t find_along(const T* row, std::int64_t length, T extreme) {
  const hn::ScalableTag<T> d;
  const auto wanted = hn::Set(d, extreme);
  std::int64_t i = 0;
  for (; i + lanes_of<decltype(d)> <= length; i += lanes_of<decltype(d)>) {
    const auto found = matches(hn::LoadU(d, row + i), wanted);
    if (!hn::AllFalse(d, found)) return i + hn::FindFirstTrue(d, found);
  }
  const Part rest{static_cast<std::size_t>(length - i)};
  return i + hn::FindFirstTrue(d, matches(load(d, row + i, rest), wanted));
}

template <class T>
HWY_NOINLINE HWY_FLATTEN void find_positions(const Chunk& chunk, const Summary& summary) {
  const Elements<T> elements(chunk);
  const T* extremes = summary.field<T>(0);
  auto* positions = summary.field<std::int64_t>(1);
  if (!chunk.across) {
    for (std::int64_t row = 0; row < chunk.rows; ++row) {
      const T* line = elements.data + row * chunk.step;
      positions[row] = chunk.start + find_along(line, chunk.length, extremes[row]);
    }
    return;
  }
  // Positions within a chunk are small, so T holds them exactly.
  const hn::ScalableTag<T> d;
  T* nearest = summary.field<T>(2);
  std::fill_n(nearest, chunk.rows, T{0});
  for (std::int64_t line = chunk.length; line-- > 0;) {
    const auto here = hn::Set(d, static_cast<T>(line));
    for_each_vector(d, 0, chunk.rows, [=](std::int64_t row, auto lanes) HWY_ATTR {
      const auto where = place<true>(line, row, lanes);
      const auto found = matches(elements(where), where.of_row(extremes));
      store(hn::IfThenElse(found, here, where.of_row(nearest)), d, nearest + row, lanes);
    });
  }
  for (std::int64_t row = 0; row < chunk.rows; ++row) {
    positions[row] = chunk.start + static_cast<std::int64_t>(nearest[row]);
  }
}

template <bool Largest, class T>
void summarize_with_position(const Chunk& chunk, const Summary& summary) {
  summarize<Extreme<Largest>, T>(chunk, summary);
  find_positions<T>(chunk, summary);
}

template <bool Largest, class T>
void merge_with_position(const Summary& left, const Summary& right, const MergeSizes& sizes) {
  for (std::int64_t row = 0; row < sizes.rows; ++row) {
    const T a = left.field<T>(0)[row];
    const T b = right.field<T>(0)[row];
    const bool left_wins = (Largest ? a >= b : a <= b) | std::isnan(a);
    const Summary& winner = left_wins ? left : right;
    left.field<T>(0)[row] = winner.field<T>(0)[row];
    left.field<std::int64_t>(1)[row] = winner.field<std::int64_t>(1)[row];
  }
}

template <class Fold, class T>
constexpr ReduceKernels plain{summarize<Fold, T>, merge<Fold, T>};
template <bool Largest, class T>
constexpr ReduceKernels positioned{summarize_with_position<Largest, T>,
                                   merge_with_position<Largest, T>};

ReduceKernels find_sum(DType type) {
  switch (computed_as(type)) {
    case ComputeType::float32: return plain<Sum, float>;
    case ComputeType::float64: return plain<Sum, double>;
    case ComputeType::int32:
    case ComputeType::uint32: return plain<Sum, std::int32_t>;
    case ComputeType::int64:
    case ComputeType::uint64: return plain<Sum, std::int64_t>;
    case ComputeType::bool_: break;
  }
  unhandled();
}

template <class T>
ReduceKernels extreme_of(bool largest, bool with_position) {
  if (with_position) return largest ? positioned<true, T> : positioned<false, T>;
  return largest ? plain<Extreme<true>, T> : plain<Extreme<false>, T>;
}

ReduceKernels find_extreme(DType type, bool largest, bool with_position) {
  switch (computed_as(type)) {
    case ComputeType::float32: return extreme_of<float>(largest, with_position);
    case ComputeType::float64: return extreme_of<double>(largest, with_position);
    case ComputeType::int32: return extreme_of<std::int32_t>(largest, with_position);
    case ComputeType::int64: return extreme_of<std::int64_t>(largest, with_position);
    case ComputeType::uint32: return extreme_of<std::uint32_t>(largest, with_position);
    case ComputeType::uint64: return extreme_of<std::uint64_t>(largest, with_position);
    case ComputeType::bool_: break;
  }
  unhandled();
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

ReduceKernels sum_kernels(DType type) { return TREADLE_FOR_ISA(find_sum)(type); }

ReduceKernels extreme_kernels(DType type, bool largest, bool with_position) {
  return TREADLE_FOR_ISA(find_extreme)(type, largest, with_position);
}

}  // namespace treadle::detail::cpu
#endif
