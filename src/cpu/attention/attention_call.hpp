// What both forms of attention read from a call.
#pragma once

#include "core/loops.hpp"
#include "cpu/linear/results.hpp"

namespace treadle::detail::cpu {

/// Heads that have one query each and share their keys become the queries of one head.
AttentionLoops with_heads_as_queries(const Call& call, const Attention& attention);

/// For results with a row for each query.
linear::SlotSteps result_steps(const AttentionLoops& loops);

/// The queries from `at` on, one in each row.
linear::Grid query_matrix(const Call& call, const AttentionLoops& loops, const PerSlot& at);

/// An element of the mask, in the compute type of the queries.
Expr mask_entry(const Call& call);

/// Query i sees the live keys before i + diagonal.
struct Visibility {
  std::int64_t live_keys;
  std::int64_t diagonal;

  /// How many keys the queries before `last` see between them.
  std::int64_t keys_seen(std::int64_t last) const {
    return std::min(live_keys, last - 1 + diagonal);
  }
};

Visibility visibility_at(const Call& call, const Attention& attention, const AttentionLoops& loops,
                         const PerSlot& batch);

}  // namespace treadle::detail::cpu
