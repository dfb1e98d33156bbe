// A task takes all the queries of one head through a span of its keys, and a second step merges the
// spans in order. Their bounds follow from the number of live keys alone, so neither the threads
// nor a cache's capacity can change a result.
#include "cpu/attention/few_queries.hpp"

#include <cmath>

#include "cpu/attention/attention_call.hpp"
#include "cpu/attention/attention_kernels.hpp"
#include "cpu/attention/few_queries_kernels.hpp"
#include "cpu/expr/evaluator.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::int64_t span_unit = 256;
constexpr std::int64_t most_spans = 32;

std::int64_t span_length(std::int64_t keys) {
  return round_up(std::max<std::int64_t>(ceil_div(keys, most_spans), 1), span_unit);
}

class FewQueryAttention {
 public:
  FewQueryAttention(const Call& call, const Attention& attention, const AttentionLoops& loops,
                    const FewQueryKernels& kernels)
      : call_(call),
        attention_(attention),
        loops_(loops),
        kernels_(kernels),
        queries_(loops.queries.count()),
        columns_(loops.columns.count()),
        key_steps_(steps_along(loops.keys, 0)),
        results_(call, float_kernels_, result_steps(loops)) {
    if (attention.has_mask)
      mask_.emplace(call, mask_entry(call), steps_along(loops.queries, 0), key_steps_);
  }

  void run() const {
    const std::int64_t heads = loops_.batch.count();
    std::int64_t spans = 1;
    std::int64_t all_keys = 0;
    for (std::int64_t number = 0; number < heads; ++number) {
      const Head head = head_at(number);
      all_keys += head.keys;
      spans = std::max(spans, head.spans());
    }
    const double cycles = static_cast<double>(all_keys) *
                          static_cast<double>((queries_ + 2) * (loops_.depth.count() + columns_)) /
                          static_cast<double>(kernels_.lanes);
    const bool is_shared = linear::threads_for(cycles) > 1;
    const std::int64_t head_bytes = spans * partial_bytes();
    if (!is_shared || spans == 1 || heads >= 8 * thread_count()) {
      const std::int64_t tasks = is_shared ? heads : 1;
      return parallel_for(tasks, [&](std::int64_t task) {
        const Scratch partials(head_bytes);
        for (std::int64_t number = task; number < heads; number += tasks) {
          const Head head = head_at(number);
          for (std::int64_t span = 0; span < head.spans(); ++span)
            attend(head, span, partials.as<std::byte>());
          merge(head, partials.as<std::byte>());
        }
      });
    }
    const Scratch partials(heads * head_bytes);
    parallel_for(heads * spans, [&](std::int64_t task) {
      const Head head = head_at(task / spans);
      if (task % spans < head.spans())
        attend(head, task % spans, partials.as<std::byte>() + task / spans * head_bytes);
    });
    parallel_for(heads, [&](std::int64_t head) {
      merge(head_at(head), partials.as<std::byte>() + head * head_bytes);
    });
  }

 private:
  struct Head {
    PerSlot offsets;
    Visibility visibility;
    /// Those that any query sees.
    std::int64_t keys;

    std::int64_t spans() const { return ceil_div(keys, span_length(keys)); }
  };

  /// What a span leaves for each query.
  struct Partial {
    float* sums;
    SoftmaxPart* softmax;
  };

  Head head_at(std::int64_t number) const {
    const PerSlot offsets = offsets_at(loops_.batch, number);
    const Visibility visibility = visibility_at(call_, attention_, loops_, offsets);
    return {offsets, visibility, std::max<std::int64_t>(visibility.keys_seen(queries_), 0)};
  }

  std::int64_t sums_bytes() const { return queries_ * columns_ * item_bytes(float32); }
  std::int64_t partial_bytes() const {
    return round_up(sums_bytes() + queries_ * std::int64_t{sizeof(SoftmaxPart)}, 64);
  }
  Partial partial_at(std::byte* partials, std::int64_t span) const {
    std::byte* const first = partials + span * partial_bytes();
    return {reinterpret_cast<float*>(first), reinterpret_cast<SoftmaxPart*>(first + sums_bytes())};
  }

  const std::byte* element_at(AttentionSlot slot, const PerSlot& at) const {
    return data_of(call_.inputs[slot]) + at[slot] * item_bytes(call_.inputs[slot].dtype());
  }

  void copy_scaled_queries(const PerSlot& at, float* queries) const {
    const std::int64_t depth = loops_.depth.count();
    copy_grid(float_kernels_, query_matrix(call_, loops_, at),
              linear::matrix_sizes(queries_, depth), reinterpret_cast<std::byte*>(queries),
              linear::matrix_steps(depth, 1));
    const auto scale = static_cast<float>(attention_.scale);
    scale_({queries, {{{queries, false}, {&scale, true}}}, queries_ * depth});
  }

  void attend(const Head& head, std::int64_t span, std::byte* partials) const {
    const std::int64_t depth = loops_.depth.count();
    const std::int64_t first = span * span_length(head.keys);
    const std::int64_t keys = std::min(span_length(head.keys), head.keys - first);
    const PerSlot at = advanced(head.offsets, key_steps_, first);
    const std::int64_t step = linear::padded_row(float_kernels_, keys);
    const Scratch memory(queries_ * (depth + 2 * step) * item_bytes(float32));
    auto* const queries = memory.as<float>();
    float* const scores = queries + queries_ * depth;
    float* const mask = scores + queries_ * step;
    const Partial partial = partial_at(partials, span);

    copy_scaled_queries(at, queries);
    kernels_.score({queries_, keys, element_at(key_slot, at), depth, key_steps_[key_slot], queries,
                    scores, step});
    if (mask_) mask_->compute(at, queries_, keys, mask);
    for (std::int64_t query = 0; query < queries_; ++query) {
      partial.softmax[query] =
          kernels_.weigh({.scores = scores + query * step,
                          .keys = keys,
                          .visible = std::clamp<std::int64_t>(
                              head.visibility.keys_seen(query + 1) - first, 0, keys),
                          .mask = mask_ ? mask + query * keys : nullptr,
                          .zero_hides = mask_ && call_.inputs[mask_slot].dtype() == bool_});
    }
    std::fill_n(partial.sums, queries_ * columns_, 0.0F);
    kernels_.add_values({queries_, keys, element_at(value_slot, at), columns_,
                         key_steps_[value_slot], partial.sums, scores, step});
  }

  void merge(const Head& head, std::byte* partials) const {
    const std::int64_t spans = head.spans();
    const Scratch memory(sums_bytes());
    std::fill_n(memory.as<float>(), queries_ * columns_, 0.0F);
    for (std::int64_t query = 0; query < queries_; ++query) {
      const auto softmax_of = [&](std::int64_t span) {
        return partial_at(partials, span).softmax[query];
      };
      // Finite, so that a span whose keys are all hidden has a share of 0, and not NaN.
      float peak = std::numeric_limits<float>::lowest();
      for (std::int64_t span = 0; span < spans; ++span)
        peak = std::max(peak, softmax_of(span).peak);
      std::array<float, most_spans> shares{};
      float total = 0;
      for (std::int64_t span = 0; span < spans; ++span) {
        shares[span] = std::exp(softmax_of(span).peak - peak);
        total += shares[span] * softmax_of(span).total;
      }
      float* const sums = memory.as<float>() + query * columns_;
      for (std::int64_t span = 0; span < spans && total != 0; ++span) {
        const float share = shares[span] / total;
        const float* const added = partial_at(partials, span).sums + query * columns_;
        add_scaled_({sums, {{{added, false}, {&share, true}, {sums, false}}}, columns_});
      }
    }
    results_.store(head.offsets, linear::matrix_sizes(queries_, columns_), memory.as<std::byte>(),
                   linear::matrix_steps(columns_, 1));
  }

  const Call& call_;
  const Attention& attention_;
  const AttentionLoops& loops_;
  FewQueryKernels kernels_;
  linear::Kernels float_kernels_{float32};
  Kernel scale_ = kernel_for(Op::multiply, float32);
  Kernel add_scaled_ = kernel_for(Pair::multiply_add, float32);
  std::int64_t queries_;
  std::int64_t columns_;
  PerSlot key_steps_;
  linear::Results results_;
  std::optional<Evaluator> mask_;
};

}  // namespace

bool attend_few_queries(const Call& call, const Attention& attention, const AttentionLoops& loops) {
  const std::optional<FewQueryKernels> kernels = few_query_kernels(call.inputs[key_slot].dtype());
  // More queries fill at least half of a panel's lanes.
  if (!kernels || loops.queries.count() > std::max<std::int64_t>(kernels->lanes / 2, 4))
    return false;
  const auto has_whole_vectors = [&](const Loops& row, AttentionSlot slot) {
    return row.count() % kernels->lanes == 0 && row.strides[slot][0] == 1;
  };
  if (!has_whole_vectors(loops.depth, key_slot) || !has_whole_vectors(loops.columns, value_slot))
    return false;
  FewQueryAttention(call, attention, loops, *kernels).run();
  return true;
}

}  // namespace treadle::detail::cpu
