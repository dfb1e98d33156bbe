// A row is read several times, but only from the cache. One pass does all the traffic to memory, so
// that reads, writes and arithmetic overlap: it writes one row while it prefetches a later one.
#include "cpu/normalize/packed_rows.hpp"

#include <cmath>

#include "cpu/expr/convert.hpp"
#include "cpu/isa.hpp"
#include "cpu/threads/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/normalize/packed_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/expr/maths-inl.hpp"
#include "cpu/reduce/folds-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using maths::all;
constexpr std::int64_t lanes = lanes_of<D>;
constexpr std::int64_t line = 16;

/// Writes `value(position, lanes)` along a row, a cache line at a time.
template <class Value>
class RowWriter {
 public:
  /// The row at `upcoming` is prefetched at the same pace.
  HWY_INLINE RowWriter(const PackedRows& job, std::int64_t row, const float* upcoming, Value value)
      : out_(job.out + row * job.out_step),
        upcoming_(upcoming),
        length_(job.length),
        streams_(job.streams),
        value_(value) {
    if (streams_) write_until(std::min(length_, elements_to_line(out_)));
  }

  /// False, with nothing written, if no whole line is left.
  HWY_INLINE bool write_line() {
    if (done_ + line > length_) return false;
    __builtin_prefetch(upcoming_ + done_, 0, 2);
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < line; i += lanes) {
      const auto result = value_(done_ + i, Whole{});
      streams_ ? stream_vector(result, D(), out_ + done_ + i)
               : hn::StoreU(result, D(), out_ + done_ + i);
    }
    done_ += line;
    return true;
  }

  HWY_INLINE void finish() {
    while (write_line()) continue;
    write_until(length_);
  }

 private:
  HWY_INLINE void write_until(std::int64_t end) {
    for_each_vector(D(), done_, end, [&](std::int64_t i, auto part) HWY_ATTR {
      store(value_(i, part), D(), out_ + i, part);
    });
    done_ = end;
  }

  float* out_;
  const float* upcoming_;
  std::int64_t length_;
  std::int64_t done_ = 0;
  bool streams_;
  Value value_;
};

/// Folds `term(position, lanes)` over a row.
template <class Fold, class Term>
HWY_INLINE float fold_row(std::int64_t length, Term term) {
  return fold_along<Fold, float>(
      0, length, [&](auto where) HWY_ATTR { return term(where.position, where.lanes); });
}

/// The exponentials of one row are computed while the row before it is written.
template <bool TakesLog>
HWY_FLATTEN void softmax_rows(const PackedRows job) {
  const std::int64_t room = round_up(job.length, line);
  const Scratch memory(2 * room * 4);
  float* kept = memory.as<float>();
  float* earlier = kept + room;
  auto factor = all(0.0F);
  for (std::int64_t row = 0; row <= job.rows; ++row, std::swap(kept, earlier)) {
    const float* const in = job.in + row * job.in_step;
    const auto finished = [=](std::int64_t i, auto part) HWY_ATTR {
      const auto value = load(D(), earlier + i, part);
      return TakesLog ? hn::Sub(value, factor) : hn::Mul(value, factor);
    };
    PackedRows before = job;
    if (row == 0) before.length = 0;
    RowWriter writer(before, std::max<std::int64_t>(row - 1, 0), in + job.in_step, finished);
    if (row == job.rows) return writer.finish();

    const auto element = [=](std::int64_t i, auto part)
                             HWY_ATTR { return load(D(), in + i, part); };
    // NaN needs no care here, since it reaches the sum.
    const auto shift = all(fold_row<Extreme<true, false>>(job.length, element));
    const auto exponential = [=](std::int64_t i, auto part) HWY_ATTR {
      const auto shifted = padded(hn::Sub(element(i, part), shift), all(0.0F), part);
      const auto value = maths::softmax_weight(shifted);
      hn::Store(TakesLog ? shifted : value, D(), kept + i);
      return padded(value, all(0.0F), part);
    };
    // Short sums, added up in float64, keep the error small.
    double sum = 0;
    for (std::int64_t i = 0; i < job.length;) {
      const std::int64_t end = std::min(job.length, i + 64 * lanes);
      auto sums = all(0.0F);
      for (; i + line <= end; i += line) {
        HWY_UNROLL(4)
        for (std::int64_t j = 0; j < line; j += lanes) {
          sums = hn::Add(sums, exponential(i + j, Whole{}));
        }
        if (!writer.write_line()) __builtin_prefetch(in + job.in_step + i, 0, 2);
      }
      for_each_vector(D(), std::exchange(i, end), end, [&](std::int64_t at, auto part) HWY_ATTR {
        sums = hn::Add(sums, exponential(at, part));
      });
      sum += Sum::of_lanes(sums);
    }
    writer.finish();
    factor = all(TakesLog ? std::log(static_cast<float>(sum / maths::softmax_unit<float>))
                          : static_cast<float>(1 / sum));
  }
}

/// The mean is taken off in two steps, so that the variance does not cancel.
template <bool IsAffine>
HWY_FLATTEN void layer_norm_rows(const PackedRows job) {
  const float share = 1 / static_cast<float>(job.length);
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const float* const in = job.in + row * job.in_step;
    const auto element = [=](std::int64_t i, auto part)
                             HWY_ATTR { return load(D(), in + i, part); };
    const auto shift = all(fold_row<Sum>(job.length, element) * share);
    const auto shifted = [=](std::int64_t i, auto part)
                             HWY_ATTR { return hn::Sub(element(i, part), shift); };
    const float mean = fold_row<Sum>(job.length, shifted) * share;
    const float squares = fold_row<Sum>(job.length, [=](std::int64_t i, auto part) HWY_ATTR {
      const auto value = shifted(i, part);
      return hn::Mul(value, value);
    });
    const float scale = 1 / std::sqrt(std::max(squares * share - mean * mean, 0.0F) + job.eps);
    RowWriter(job, row, in + job.in_step, [=](std::int64_t i, auto part) HWY_ATTR {
      const auto value = hn::MulAdd(shifted(i, part), all(scale), all(-mean * scale));
      if constexpr (!IsAffine) return value;
      return hn::MulAdd(value, load(D(), job.weight + i, part), load(D(), job.bias + i, part));
    }).finish();
  }
}

template <bool IsWeighted>
HWY_FLATTEN void rms_norm_rows(const PackedRows job) {
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const float* const in = job.in + row * job.in_step;
    const float squares = fold_row<Sum>(job.length, [=](std::int64_t i, auto part) HWY_ATTR {
      const auto value = load(D(), in + i, part);
      return hn::Mul(value, value);
    });
    const float scale = 1 / std::sqrt(squares / static_cast<float>(job.length) + job.eps);
    RowWriter(job, row, in + job.in_step, [=](std::int64_t i, auto part) HWY_ATTR {
      const auto value = hn::Mul(load(D(), in + i, part), all(scale));
      if constexpr (!IsWeighted) return value;
      return hn::Mul(value, load(D(), job.weight + i, part));
    }).finish();
  }
}

void normalize_rows(const PackedRows& job) {
  switch (job.kind) {
    case Normalize::Kind::softmax: return softmax_rows<false>(job);
    case Normalize::Kind::log_softmax: return softmax_rows<true>(job);
    case Normalize::Kind::layer_norm:
      return job.weight != nullptr ? layer_norm_rows<true>(job) : layer_norm_rows<false>(job);
    case Normalize::Kind::rms_norm:
      return job.weight != nullptr ? rms_norm_rows<true>(job) : rms_norm_rows<false>(job);
  }
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

void normalize_packed_rows(const PackedRows& job) {
  TREADLE_FOR_ISA(normalize_rows)(job);
  if (job.streams) finish_streaming();
}

}  // namespace treadle::detail::cpu
#endif
