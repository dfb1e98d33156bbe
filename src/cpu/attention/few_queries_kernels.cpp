// Vectors run along a head, since there are too few queries to fill them. A register tile is 4
// queries with 32 registers and 2 with 16, by four keys or by four vectors of the values.
#include "cpu/attention/few_queries_kernels.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention/few_queries_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/expr/maths-inl.hpp"
#include "cpu/narrow/instructions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON

constexpr hn::ScalableTag<float> d;
using Vector = hn::Vec<decltype(d)>;
constexpr int lanes = lanes_of<decltype(d)>;
constexpr int tile_queries = vector_registers / 8;
constexpr int tile_keys = 4;
constexpr int tile_vectors = 4;
/// How many rows on it prefetches.
constexpr std::int64_t keys_ahead = 32;

/// A vector in which each of `Count` others has an equal share of the lanes, with the same sum.
template <int Count>
HWY_INLINE Vector side_by_side(const Vector* vectors) {
  if constexpr (Count == 1) {
    return *vectors;
  } else {
    const Vector low = side_by_side<Count / 2>(vectors);
    const Vector high = side_by_side<Count / 2>(vectors + Count / 2);
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
}

/// A vector of scores for each query. Lanes past the last key repeat it.
template <class Stored, int Queries>
HWY_FLATTEN void score_tile(const KeySpan& span, std::int64_t query, std::int64_t first_key) {
  const std::int64_t depth = span.length;
  const float* const queries = span.vectors + query * depth;
  const std::int64_t ahead = keys_ahead * span.stored_step;
  Vector parts[Queries][lanes / tile_keys];
  for (int part = 0; part < lanes / tile_keys; ++part) {
    const Stored* rows[tile_keys];
    Vector sums[Queries][tile_keys];
    HWY_UNROLL(4)
    for (int i = 0; i < tile_keys; ++i) {
      const std::int64_t key = std::min(first_key + part * tile_keys + i, span.keys - 1);
      rows[i] = static_cast<const Stored*>(span.stored) + key * span.stored_step;
      HWY_UNROLL(4)
      for (auto& each : sums) each[i] = hn::Zero(d);
    }
    for (std::int64_t k = 0; k < depth; k += lanes) {
      Vector keys[tile_keys];
      HWY_UNROLL(4)
      for (int i = 0; i < tile_keys; ++i) {
        __builtin_prefetch(rows[i] + ahead + k, 0, 2);
        keys[i] = load_widened(d, rows[i] + k, Whole{});
      }
      HWY_UNROLL(4)
      for (int q = 0; q < Queries; ++q) {
        const Vector factors = hn::LoadU(d, queries + q * depth + k);
        HWY_UNROLL(4)
        for (int i = 0; i < tile_keys; ++i) sums[q][i] = hn::MulAdd(factors, keys[i], sums[q][i]);
      }
    }
    HWY_UNROLL(4)
    for (int q = 0; q < Queries; ++q) parts[q][part] = side_by_side<tile_keys>(sums[q]);
  }
  for (int q = 0; q < Queries; ++q) {
    hn::StoreU(side_by_side<lanes / tile_keys>(parts[q]), d,
               span.scores + (query + q) * span.scores_step + first_key);
  }
}

template <class Stored, int Queries, int Vectors>
HWY_INLINE void add_columns(const KeySpan& span, std::int64_t query, std::int64_t first_key,
                            std::int64_t keys, std::int64_t column) {
  const std::int64_t step = span.stored_step;
  const std::int64_t weights_step = span.scores_step;
  const Stored* row = static_cast<const Stored*>(span.stored) + first_key * step + column;
  const float* const weights = span.scores + query * weights_step + first_key;
  Vector sums[Queries][Vectors];
  HWY_UNROLL(4)
  for (auto& each : sums) {
    HWY_UNROLL(4)
    for (Vector& sum : each) sum = hn::Zero(d);
  }
  for (std::int64_t key = 0; key < keys; ++key, row += step) {
    Vector values[Vectors];
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
      if (v * sizeof(Stored) * lanes % 64 == 0)
        __builtin_prefetch(row + keys_ahead * step + v * lanes, 0, 2);
      values[v] = load_widened(d, row + v * lanes, Whole{});
    }
    HWY_UNROLL(4)
    for (int q = 0; q < Queries; ++q) {
      const Vector weight = hn::Set(d, weights[q * weights_step + key]);
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) sums[q][v] = hn::MulAdd(weight, values[v], sums[q][v]);
    }
  }
  float* const out = span.vectors + query * span.length + column;
  const std::int64_t out_step = span.length;
  HWY_UNROLL(4)
  for (int q = 0; q < Queries; ++q) {
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
      float* const place = out + q * out_step + v * lanes;
      hn::StoreU(hn::Add(hn::LoadU(d, place), sums[q][v]), d, place);
    }
  }
}

/// These values stay in the level 1 cache while all the tiles pass over them.
constexpr std::int64_t block_keys = keys_ahead;

template <class Stored, int Queries>
HWY_FLATTEN void add_block(const KeySpan& span, std::int64_t query, std::int64_t first_key) {
  const std::int64_t keys = std::min(block_keys, span.keys - first_key);
  std::int64_t column = 0;
  for (; column + tile_vectors * lanes <= span.length; column += tile_vectors * lanes) {
    add_columns<Stored, Queries, tile_vectors>(span, query, first_key, keys, column);
  }
  for (; column < span.length; column += lanes) {
    add_columns<Stored, Queries, 1>(span, query, first_key, keys, column);
  }
}

using TileKernel = void (*)(const KeySpan& span, std::int64_t query, std::int64_t first_key);

/// `tiles` has a kernel for each count of queries, which takes that many `keys`.
void walk(const KeySpan& span, std::int64_t keys,
          const std::array<TileKernel, tile_queries>& tiles) {
  for (std::int64_t key = 0; key < span.keys; key += keys) {
    for (std::int64_t query = 0; query < span.queries; query += tile_queries) {
      tiles[std::min<std::int64_t>(tile_queries, span.queries - query) - 1](span, query, key);
    }
  }
}

HWY_FLATTEN SoftmaxPart weigh(const ScoreRow& row) {
  const Vector hidden = hn::Set(d, -maths::infinity<float>);
  float* const scores = row.scores;
  const std::int64_t end = (row.keys + lanes - 1) / lanes * lanes;
  if (row.mask != nullptr) {
    for_each_vector(d, 0, row.keys, [&](std::int64_t i, auto part) HWY_ATTR {
      const Vector entry = load(d, row.mask + i, part);
      const Vector score = hn::LoadU(d, scores + i);
      hn::StoreU(row.zero_hides ? hn::IfThenElse(hn::Eq(entry, hn::Zero(d)), hidden, score)
                                : hn::Add(score, entry),
                 d, scores + i);
    });
  }
  std::fill(scores + row.visible, scores + end, -maths::infinity<float>);
  // NaN needs no care here, since it reaches the total.
  Vector peaks = hidden;
  for (std::int64_t i = 0; i < end; i += lanes) peaks = hn::Max(peaks, hn::LoadU(d, scores + i));
  const Vector peak = hn::MaxOfLanes(d, peaks);
  // Scores that are all -inf must weigh nothing, and not NaN.
  const Vector shift = hn::IfThenZeroElse(hn::Eq(peak, hidden), peak);
  Vector totals = hn::Zero(d);
  for (std::int64_t i = 0; i < end; i += lanes) {
    const Vector weights = maths::softmax_weight<0>(hn::Sub(hn::LoadU(d, scores + i), shift));
    totals = hn::Add(totals, weights);
    hn::StoreU(weights, d, scores + i);
  }
  return {hn::GetLane(peak), hn::GetLane(hn::SumOfLanes(d, totals))};
}

template <class Stored, int... Counts>
FewQueryKernels kernels_of(std::integer_sequence<int, Counts...> /*counts*/) {
  return {lanes,
          [](const KeySpan& span) { walk(span, lanes, {score_tile<Stored, Counts + 1>...}); },
          weigh,
          [](const KeySpan& span) { walk(span, block_keys, {add_block<Stored, Counts + 1>...}); }};
}

std::optional<FewQueryKernels> find_few_query_kernels(DType stored) {
  constexpr auto counts = std::make_integer_sequence<int, tile_queries>();
  if (stored == float16) return kernels_of<hwy::float16_t>(counts);
  if (stored == bfloat16) return kernels_of<hwy::bfloat16_t>(counts);
  if (stored == float32) return kernels_of<float>(counts);
  return std::nullopt;
}

#else

std::optional<FewQueryKernels> find_few_query_kernels(DType /*stored*/) { return std::nullopt; }

#endif

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

std::optional<FewQueryKernels> few_query_kernels(DType stored) {
  return TREADLE_FOR_ISA(find_few_query_kernels)(stored);
}

}  // namespace treadle::detail::cpu
#endif
