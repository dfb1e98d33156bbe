#include "cpu/attention/attention_call.hpp"

#include "cpu/attention/attention_kernels.hpp"

namespace treadle::detail::cpu {

AttentionLoops with_heads_as_queries(const Call& call, const Attention& attention) {
  AttentionLoops loops = plan_attention(call);
  const std::size_t last = loops.batch.rank() - 1;
  const PerSlot steps = steps_along(loops.batch, last);
  if (loops.queries.count() > 1 || steps[key_slot] != 0 || steps[value_slot] != 0 ||
      (attention.has_key_lengths && steps[attention.key_lengths_slot()] != 0)) {
    return loops;
  }
  const AxisMask heads = AxisMask{1} << last;
  loops.queries = select_loops(loops.batch, heads);
  loops.batch = select_loops(loops.batch, heads - 1);
  return loops;
}

linear::SlotSteps result_steps(const AttentionLoops& loops) {
  linear::SlotSteps steps{};
  steps[linear::width_axis] = steps_along(loops.queries, 0);
  steps[linear::channel_axis] = steps_along(loops.columns, 0);
  return steps;
}

linear::Grid query_matrix(const Call& call, const AttentionLoops& loops, const PerSlot& at) {
  const Tensor& queries = call.inputs[query_slot];
  return {data_of(queries) + at[query_slot] * item_bytes(queries.dtype()), queries.dtype(),
          linear::matrix_steps(loops.queries.strides[query_slot][0],
                               loops.depth.strides[query_slot][0])};
}

Expr mask_entry(const Call& call) {
  const DType wanted = compute_type(call.inputs[query_slot].dtype());
  const DType stored = call.inputs[mask_slot].dtype();
  Expr entry{{Op::input, stored, {mask_slot}}};
  if (compute_type(stored) != wanted) entry.push_back({Op::cast, wanted, {0}});
  return entry;
}

Visibility visibility_at(const Call& call, const Attention& attention, const AttentionLoops& loops,
                         const PerSlot& batch) {
  const std::int64_t keys = loops.keys.count();
  // A lone query may stand beside those of other heads, which all see the same.
  const bool is_lone = call.out.shape()[call.out.ndim() - 2] == 1;
  if (!attention.has_key_lengths) {
    return attention.is_causal ? Visibility{is_lone ? 1 : keys, 1} : Visibility{keys, keys};
  }
  const std::size_t slot = attention.key_lengths_slot();
  const Tensor& lengths = call.inputs[slot];
  const std::int64_t length = lengths.dtype() == int64
                                  ? data_of<std::int64_t>(lengths)[batch[slot]]
                                  : data_of<std::int32_t>(lengths)[batch[slot]];
  const std::int64_t live = std::clamp<std::int64_t>(length, 0, keys);
  return {live, attention.is_causal && !is_lone ? live + 1 - loops.queries.count() : live};
}

}  // namespace treadle::detail::cpu
