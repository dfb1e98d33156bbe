#include "cpu/attention/attention_kernels.hpp"

#include <algorithm>

#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention/attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/expr/maths-inl.hpp"
#include "cpu/narrow/instructions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T>
constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;

/// One vector from each of several rows.
template <class T>
struct Strip {
  using V = hn::Vec<hn::ScalableTag<T>>;

  Strip(void* rows, const QueryPanel& panel, std::int64_t first_query)
      : data(static_cast<T*>(rows) + first_query), step(panel.width) {}

  HWY_INLINE V get(std::int64_t row = 0) const {
    return hn::LoadU(hn::ScalableTag<T>(), data + row * step);
  }
  HWY_INLINE void set(std::int64_t row, V value) const {
    hn::StoreU(value, hn::ScalableTag<T>(), data + row * step);
  }

  T* data;
  std::int64_t step;
};

template <class T>
HWY_INLINE auto queries_from(const QueryPanel& panel, std::int64_t first) {
  return hn::FirstN(hn::ScalableTag<T>(),
                    static_cast<std::size_t>(std::min(panel.count - first, lanes<T>)));
}

template <class T>
void scale_queries(const QueryPanel& panel, double scale) {
  const hn::ScalableTag<T> d;
  for (std::int64_t first = 0; first < panel.count; first += lanes<T>) {
    const auto is_query = queries_from<T>(panel, first);
    const Strip<T> queries(panel.queries, panel, first);
    for (std::int64_t row = 0; row < panel.depth; ++row) {
      queries.set(row, hn::Mul(hn::IfThenElseZero(is_query, queries.get(row)),
                               hn::Set(d, static_cast<T>(scale))));
    }
  }
}

template <class T>
void start(const QueryPanel& panel) {
  const hn::ScalableTag<T> d;
  for (std::int64_t first = 0; first < panel.count; first += lanes<T>) {
    Strip<T>(panel.peaks, panel, first).set(0, hn::Set(d, -maths::infinity<T>));
    Strip<T>(panel.totals, panel, first).set(0, hn::Zero(d));
  }
}

template <class T>
void hide(const QueryPanel& panel, const ScoreBlock block, std::int64_t first) {
  const hn::ScalableTag<T> d;
  const Strip<T> scores(block.scores, panel, first);
  const auto hidden = hn::Set(d, -maths::infinity<T>);
  if (const T* const mask = static_cast<const T*>(block.mask)) {
    const std::int64_t count = panel.count;
    const Part part{static_cast<std::size_t>(std::min(count - first, lanes<T>))};
    for (std::int64_t key = 0; key < block.keys; ++key) {
      const auto entry =
          block.mask_is_shared ? hn::Set(d, mask[key]) : load(d, mask + key * count + first, part);
      scores.set(key, block.zero_hides
                          ? hn::IfThenElse(hn::Eq(entry, hn::Zero(d)), hidden, scores.get(key))
                          : hn::Add(scores.get(key), entry));
    }
  }
  const std::int64_t seen_by_all = first + block.diagonal;
  for (std::int64_t key = std::max<std::int64_t>(seen_by_all, 0); key < block.keys; ++key) {
    const auto blind = static_cast<std::size_t>(std::min(key - seen_by_all + 1, lanes<T>));
    scores.set(key, hn::IfThenElse(hn::FirstN(d, blind), hidden, scores.get(key)));
  }
}

template <class V>
HWY_INLINE V split_in_two(V value) {
  const hn::RebindToUnsigned<hn::DFromV<V>> bits;
  const V leading = leading_part(value);
  const auto rest = hn::Add(hn::BitCast(bits, hn::Sub(value, leading)), hn::Set(bits, 0x8000));
  return hn::Or(leading, hn::BitCast(hn::DFromV<V>(), hn::ShiftRight<16>(rest)));
}

template <class T, bool Scales, bool Splits>
HWY_FLATTEN void weigh_as(const QueryPanel& panel, const ScoreBlock& block) {
  const hn::ScalableTag<T> d;
  // A positive scale keeps the scores' order, so it can wait for their distances from the peak.
  const bool scales_first = Scales && (block.mask != nullptr || !(block.scale > 0));
  const auto factor = hn::Set(d, scales_first ? 1 : block.scale);
  const auto scaled = [&](auto distance)
                          HWY_ATTR { return Scales ? hn::Mul(distance, factor) : distance; };
  const std::int64_t keys = block.keys;
  const std::int64_t earlier_sums = block.is_first ? 0 : panel.columns;
  for (std::int64_t first = 0; first < panel.count; first += lanes<T>) {
    const Strip<T> scores(block.scores, panel, first);
    for (std::int64_t key = 0; scales_first && key < keys; ++key) {
      scores.set(key, hn::Mul(scores.get(key), hn::Set(d, block.scale)));
    }
    hide<T>(panel, block, first);
    const Strip<T> peaks(panel.peaks, panel, first);
    // NaN needs no care here, since it reaches the total.
    auto peak = peaks.get();
    std::int64_t key = 0;
    for (; key + 4 <= keys; key += 4) {
      peak = hn::Max(peak, hn::Max(hn::Max(scores.get(key), scores.get(key + 1)),
                                   hn::Max(scores.get(key + 2), scores.get(key + 3))));
    }
    for (; key < keys; ++key) peak = hn::Max(peak, scores.get(key));
    // Scores that are all -inf must weigh nothing, and not NaN.
    const auto shift = hn::IfThenZeroElse(hn::Eq(peak, hn::Set(d, -maths::infinity<T>)), peak);
    const auto fading = maths::exp(scaled(hn::Sub(peaks.get(), shift)));
    peaks.set(0, peak);

    auto added = hn::Zero(d);
    const auto weigh_keys = [&](auto at_once) HWY_ATTR {
      constexpr int count = at_once;
      for (; key + count <= keys; key += count) {
        decltype(added) weights[count];
        HWY_UNROLL(4)
        for (int i = 0; i < count; ++i) {
          weights[i] = maths::softmax_weight<0>(scaled(hn::Sub(scores.get(key + i), shift)));
        }
        HWY_UNROLL(4)
        for (int i = 0; i < count; ++i) {
          added = hn::Add(added, weights[i]);
          if constexpr (Splits) weights[i] = split_in_two(weights[i]);
          scores.set(key + i, weights[i]);
        }
      }
    };
    key = 0;
    weigh_keys(std::integral_constant<int, 4>());
    weigh_keys(std::integral_constant<int, 1>());
    const Strip<T> totals(panel.totals, panel, first);
    totals.set(0, hn::MulAdd(totals.get(), fading, added));
    const Strip<T> sums(panel.sums, panel, first);
    for (std::int64_t row = 0; row < earlier_sums; ++row) {
      sums.set(row, hn::Mul(sums.get(row), fading));
    }
  }
}

template <class T>
void weigh(const QueryPanel& panel, const ScoreBlock& block) {
  if constexpr (std::is_same_v<T, float> && HWY_TARGET == HWY_AVX3) {
    if (block.splits_weights) return weigh_as<T, true, true>(panel, block);
    if (block.scale != 1) return weigh_as<T, true, false>(panel, block);
  }
  weigh_as<T, false, false>(panel, block);
}

template <class T>
bool finish(const QueryPanel& panel) {
  const hn::ScalableTag<T> d;
  // Zero times a finite value stays zero.
  auto faults = hn::Zero(d);
  for (std::int64_t first = 0; first < panel.count; first += lanes<T>) {
    const auto total = Strip<T>(panel.totals, panel, first).get();
    const auto has_no_key = hn::Eq(total, hn::Zero(d));
    const auto share = hn::Div(hn::Set(d, 1), total);
    const Strip<T> sums(panel.sums, panel, first);
    const auto is_query = queries_from<T>(panel, first);
    for (std::int64_t row = 0; row < panel.columns; ++row) {
      const auto result = hn::IfThenZeroElse(has_no_key, hn::Mul(sums.get(row), share));
      sums.set(row, result);
      faults = hn::Or(faults, hn::IfThenElseZero(is_query, hn::Mul(result, hn::Zero(d))));
    }
  }
  return hn::AllFalse(d, hn::IsNaN(faults));
}

bool double_values(const std::byte* from, std::int64_t count, std::byte* to,
                   std::int64_t /*part_step*/) {
  const hn::ScalableTag<std::uint32_t> d;
  const hn::Rebind<std::uint16_t, decltype(d)> halves;
  for_each_vector(d, 0, count, [&](std::int64_t i, auto part) HWY_ATTR {
    const auto value =
        hn::PromoteTo(d, load(halves, reinterpret_cast<const std::uint16_t*>(from) + i, part));
    store(hn::Or(value, hn::ShiftLeft<16>(value)), d, reinterpret_cast<std::uint32_t*>(to) + i,
          part);
  });
  return true;
}

template <class T>
constexpr AttentionKernels attention_of{scale_queries<T>, start<T>, weigh<T>, finish<T>,
                                        double_values};

AttentionKernels find_attention(DType compute) {
  return compute == float32 ? attention_of<float> : attention_of<double>;
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

AttentionKernels attention_kernels(DType compute) {
  return TREADLE_FOR_ISA(find_attention)(compute);
}

}  // namespace treadle::detail::cpu
#endif
