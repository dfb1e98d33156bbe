// Softmax, layer norm and RMS norm. The first two subtract a shift from a row before summing
// anything: its maximum, so that exp cannot overflow, or nearly its mean, so that the variance does
// not cancel. Merging two summaries moves both to a common shift.
#include <algorithm>
#include <cmath>

#include "cpu/isa.hpp"
#include "cpu/reduce/chunk.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/normalize/normalize_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/expr/maths-inl.hpp"
#include "cpu/reduce/folds-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

/// The fields of a summary. Once it is finished, a result is (x - shift) * scale + offset, or for
/// softmax, softmax_weight(x - shift) * scale.
template <class T>
struct Fields {
  explicit Fields(const Summary& summary)
      : shift(summary.field<T>(0)), sum(summary.field<T>(1)), squares(summary.field<T>(2)) {}
  T* scale() const { return sum; }
  T* offset() const { return squares; }

  T* shift;
  T* sum;
  T* squares;
};

template <class T, class Where>
HWY_INLINE void prefetch(Where where, const Lines& lines) {
  where.prefetch(static_cast<const T*>(lines.data), lines.step);
}

template <bool Across, class T, class Term>
HWY_INLINE void write_line(std::int64_t line, std::int64_t length, const Surroundings around,
                           Term term) {
  const hn::ScalableTag<T> d;
  T* const out = static_cast<T*>(around.results.data) + line * around.results.step;
  const auto write = [&](std::int64_t first, std::int64_t last) HWY_ATTR {
    for_each_vector(d, first, last, [&](std::int64_t i, auto lanes) HWY_ATTR {
      store(term(place<Across>(line, i, lanes)), d, out + i, lanes);
    });
  };
  std::int64_t i = around.streams ? std::min(length, elements_to_line(out)) : length;
  write(0, i);
  constexpr std::int64_t cache_line = 64 / sizeof(T);
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  // Four at a time, since one term is a long chain of steps that wait for each other.
  constexpr std::int64_t run = std::max(4 * lanes, cache_line);
  for (; i + run <= length; i += run) {
    hn::Vec<decltype(d)> values[run / lanes];
    HWY_UNROLL(4)
    for (std::int64_t k = 0; k < run; k += lanes) {
      const auto where = place<Across>(line, i + k, Whole{});
      if (k % cache_line == 0) prefetch<T>(where, around.upcoming[0]);
      values[k / lanes] = term(where);
    }
    HWY_UNROLL(4)
    for (std::int64_t k = 0; k < run; k += lanes) stream_vector(values[k / lanes], d, out + i + k);
  }
  write(i, length);
}

/// Writes `term(place)` for every element of a chunk.
template <class T, class Term>
HWY_NOINLINE HWY_FLATTEN void write_terms(const Chunk& chunk, const Surroundings& around,
                                          Term term) {
  for (std::int64_t line = 0; line < chunk.lines(); ++line) {
    if (chunk.across) {
      write_line<true, T>(line, chunk.line_length(), around, term);
    } else {
      write_line<false, T>(line, chunk.line_length(), around, term);
    }
  }
}

/// The term x - shift.
template <class T>
struct Shifted {
  Shifted(const Chunk& chunk, const Fields<T>& fields) : elements(chunk), shift(fields.shift) {}

  template <class Where>
  HWY_INLINE auto operator()(Where where) const {
    return hn::Sub(elements(where), where.of_row(shift));
  }

  Elements<T> elements;
  const T* shift;
};

template <class T>
void summarize_softmax(const Chunk& chunk, const Summary& summary, const Surroundings& around) {
  const Fields<T> fields(summary);
  // NaN needs no care here, since it reaches the sum.
  fold<Extreme<true, false>>(chunk, fields.shift, Elements<T>(chunk));
  for (std::int64_t row = 0; row < chunk.rows; ++row) {
    // A stretch that is all -inf must add nothing, and not NaN.
    fields.shift[row] = std::max(fields.shift[row], std::numeric_limits<T>::lowest());
  }
  const Shifted<T> shifted(chunk, fields);
  const auto weight = [=](auto where) HWY_ATTR {
    prefetch<T>(where, around.upcoming[0]);
    return maths::softmax_weight(shifted(where));
  };
  if (!around.keeps_exponentials) return fold<Sum>(chunk, fields.sum, weight);
  fold<Sum>(chunk, fields.sum, [=](auto where) HWY_ATTR {
    prefetch<T>(where, around.upcoming[1]);
    const auto value = weight(where);
    where.write(value, static_cast<T*>(around.results.data), around.results.step);
    return value;
  });
}

template <class T>
HWY_FLATTEN void merge_softmax(const Summary& left, const Summary& right, const MergeSizes& sizes) {
  const hn::ScalableTag<T> d;
  const Fields<T> a(left);
  const Fields<T> b(right);
  for_each_vector(d, 0, sizes.rows, [=](std::int64_t i, auto lanes) HWY_ATTR {
    const auto shift = hn::Max(load(d, a.shift + i, lanes), load(d, b.shift + i, lanes));
    auto sum = hn::Zero(d);
    for (const Fields<T>& side : {a, b}) {
      const auto factor = maths::exp(hn::Sub(load(d, side.shift + i, lanes), shift));
      sum = hn::MulAdd(load(d, side.sum + i, lanes), factor, sum);
    }
    store(shift, d, a.shift + i, lanes);
    store(sum, d, a.sum + i, lanes);
  });
}

template <class T, bool TakesLog>
void finish_softmax(const Summary& summary, std::int64_t rows, std::int64_t /*length*/,
                    double /*eps*/) {
  const Fields<T> fields(summary);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (TakesLog) fields.offset()[row] = -std::log(fields.sum[row] / maths::softmax_unit<T>);
    fields.scale()[row] = TakesLog ? 1 : 1 / fields.sum[row];
  }
}

template <class T>
void apply_softmax(const Chunk& chunk, const Summary& summary, const Surroundings& around) {
  const Fields<T> fields(summary);
  const T* scale = fields.scale();
  if (around.keeps_exponentials) {
    const Lines kept = around.results;
    write_terms<T>(chunk, around, [=](auto where) HWY_ATTR {
      return hn::Mul(where.read(static_cast<const T*>(kept.data), kept.step), where.of_row(scale));
    });
  } else {
    const Shifted<T> shifted(chunk, fields);
    write_terms<T>(chunk, around, [=](auto where) HWY_ATTR {
      return hn::Mul(maths::softmax_weight(shifted(where)), where.of_row(scale));
    });
  }
}

template <class T>
void apply_linear(const Chunk& chunk, const Summary& summary, const Surroundings& around) {
  const Fields<T> fields(summary);
  const Shifted<T> shifted(chunk, fields);
  write_terms<T>(chunk, around, [=](auto where) HWY_ATTR {
    return hn::MulAdd(shifted(where), where.of_row(fields.scale()), where.of_row(fields.offset()));
  });
}

template <class T>
void summarize_moments(const Chunk& chunk, const Summary& summary, const Surroundings& around) {
  const Fields<T> fields(summary);
  fold<Sum>(chunk, fields.shift, Elements<T>(chunk));
  const T share = 1 / static_cast<T>(chunk.length);
  for (std::int64_t row = 0; row < chunk.rows; ++row) fields.shift[row] *= share;
  const Shifted<T> shifted(chunk, fields);
  fold<Sum>(chunk, fields.sum, [=](auto where) HWY_ATTR {
    prefetch<T>(where, around.upcoming[0]);
    return shifted(where);
  });
  fold<Sum>(chunk, fields.squares, [=](auto where) HWY_ATTR {
    prefetch<T>(where, around.upcoming[1]);
    const auto value = shifted(where);
    return hn::Mul(value, value);
  });
}

template <class T>
HWY_FLATTEN void merge_moments(const Summary& left, const Summary& right, const MergeSizes& sizes) {
  const hn::ScalableTag<T> d;
  const std::array sides{Fields<T>(left), Fields<T>(right)};
  const std::array counts{static_cast<T>(sizes.left), static_cast<T>(sizes.right)};
  const auto right_share = hn::Set(d, counts[1] / (counts[0] + counts[1]));
  for_each_vector(d, 0, sizes.rows, [&](std::int64_t i, auto lanes) HWY_ATTR {
    const auto start = load(d, sides[0].shift + i, lanes);
    const auto shift =
        hn::MulAdd(hn::Sub(load(d, sides[1].shift + i, lanes), start), right_share, start);
    auto sum = hn::Zero(d);
    auto squares = hn::Zero(d);
    for (std::size_t side = 0; side < 2; ++side) {
      const auto move = hn::Sub(load(d, sides[side].shift + i, lanes), shift);
      const auto old_sum = load(d, sides[side].sum + i, lanes);
      const auto new_sum = hn::MulAdd(move, hn::Set(d, counts[side]), old_sum);
      const auto old_squares = load(d, sides[side].squares + i, lanes);
      squares = hn::Add(squares, hn::MulAdd(move, hn::Add(old_sum, new_sum), old_squares));
      sum = hn::Add(sum, new_sum);
    }
    store(shift, d, sides[0].shift + i, lanes);
    store(sum, d, sides[0].sum + i, lanes);
    store(squares, d, sides[0].squares + i, lanes);
  });
}

template <class T>
HWY_FLATTEN void finish_moments(const Summary& summary, std::int64_t rows, std::int64_t length,
                                double eps) {
  const hn::ScalableTag<T> d;
  const Fields<T> fields(summary);
  const auto count = hn::Set(d, static_cast<T>(length));
  for_each_vector(d, 0, rows, [&](std::int64_t i, auto lanes) HWY_ATTR {
    const auto mean = hn::Div(load(d, fields.sum + i, lanes), count);
    const auto mean_square = hn::Div(load(d, fields.squares + i, lanes), count);
    const auto variance = maximum(hn::NegMulAdd(mean, mean, mean_square), hn::Zero(d));
    const auto scale =
        hn::Div(hn::Set(d, 1), hn::Sqrt(hn::Add(variance, hn::Set(d, static_cast<T>(eps)))));
    store(scale, d, fields.scale() + i, lanes);
    store(hn::Neg(hn::Mul(mean, scale)), d, fields.offset() + i, lanes);
  });
}

/// The moments about a shift of 0, with a sum that leaves the mean at 0 too.
template <class T>
void summarize_squares(const Chunk& chunk, const Summary& summary, const Surroundings& around) {
  const Fields<T> fields(summary);
  const Elements<T> elements(chunk);
  std::fill_n(fields.shift, chunk.rows, T{0});
  std::fill_n(fields.sum, chunk.rows, T{0});
  fold<Sum>(chunk, fields.squares, [=](auto where) HWY_ATTR {
    prefetch<T>(where, around.upcoming[0]);
    const auto value = elements(where);
    return hn::Mul(value, value);
  });
}

template <class T>
NormalizeKernels softmax_of(bool takes_log) {
  return {summarize_softmax<T>, merge_softmax<T>,
          takes_log ? finish_softmax<T, true> : finish_softmax<T, false>,
          takes_log ? apply_linear<T> : apply_softmax<T>};
}

NormalizeKernels find_softmax(DType type, bool takes_log) {
  return type == float32 ? softmax_of<float>(takes_log) : softmax_of<double>(takes_log);
}

template <class T>
constexpr NormalizeKernels layer_norm_of{summarize_moments<T>, merge_moments<T>, finish_moments<T>,
                                         apply_linear<T>};

NormalizeKernels find_layer_norm(DType type) {
  return type == float32 ? layer_norm_of<float> : layer_norm_of<double>;
}

NormalizeKernels find_rms_norm(DType type) {
  NormalizeKernels kernels = find_layer_norm(type);
  kernels.summarize = type == float32 ? summarize_squares<float> : summarize_squares<double>;
  return kernels;
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

NormalizeKernels softmax_kernels(DType type, bool takes_log) {
  return TREADLE_FOR_ISA(find_softmax)(type, takes_log);
}

NormalizeKernels layer_norm_kernels(DType type) { return TREADLE_FOR_ISA(find_layer_norm)(type); }

NormalizeKernels rms_norm_kernels(DType type) { return TREADLE_FOR_ISA(find_rms_norm)(type); }

}  // namespace treadle::detail::cpu
#endif
