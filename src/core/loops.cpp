#include "core/loops.hpp"

#include <cstdlib>
#include <optional>

#include "core/tensor_impl.hpp"

namespace treadle::detail {
namespace {

using SlotStrides = FixedVector<Strides, max_slots>;
constexpr AxisMask every_axis = ~AxisMask{0};

Strides strides_over(const Tensor& tensor, std::size_t rank) {
  return broadcast_strides(tensor.impl().shape, tensor.impl().strides, rank);
}

/// Each slot's strides over the output's axes, with 0 for the primitive's own inputs.
SlotStrides output_strides(const Call& call) {
  const std::size_t rank = call.out.impl().shape.size();
  const std::size_t own = call.own_inputs();
  SlotStrides strides;
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    strides.push_back(slot < own ? filled_dims(rank, 0) : strides_over(call.operand(slot), rank));
  }
  return strides;
}

/// The strides of a tensor's axes before its last `dropped`, broadcast to `rank` axes.
Strides leading_strides(const Tensor& tensor, std::size_t dropped, std::size_t rank) {
  return slice_dims(strides_over(tensor, rank + dropped), 0, rank);
}

/// Loops over `axes`, sorted by the `leader` slot's strides if there is one, then merged.
Loops make_loops(const Shape& shape, const SlotStrides& strides, AxisMask axes,
                 std::optional<std::size_t> leader) {
  FixedVector<std::size_t, max_rank> order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(axes, axis) || shape[axis] == 1) continue;
    std::size_t place = order.size();
    while (leader && place > 0 &&
           std::abs(strides[*leader][order[place - 1]]) < std::abs(strides[*leader][axis])) {
      --place;
    }
    order.insert(place, axis);
  }

  Loops loops;
  for (std::size_t slot = 0; slot < strides.size(); ++slot) loops.strides.emplace_back();
  for (const std::size_t axis : order) {
    bool merges = !loops.sizes.empty();
    for (std::size_t slot = 0; merges && slot < strides.size(); ++slot) {
      merges = loops.strides[slot].back() == strides[slot][axis] * shape[axis];
    }
    if (!merges) {
      loops.sizes.push_back(1);
      for (Strides& steps : loops.strides) steps.push_back(0);
    }
    loops.sizes.back() *= shape[axis];
    for (std::size_t slot = 0; slot < strides.size(); ++slot) {
      loops.strides[slot].back() = strides[slot][axis];
    }
  }
  if (loops.sizes.empty()) {
    loops.sizes.push_back(1);
    for (Strides& steps : loops.strides) steps.push_back(0);
  }
  return loops;
}

AxisMask axis_range(std::size_t first, std::size_t last) {
  return (AxisMask{1} << last) - (AxisMask{1} << first);
}

}  // namespace

Loops single_loop(const Call& call, std::int64_t size, std::span<const std::int64_t> steps) {
  Loops loop{size, {}};
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    loop.strides.push_back(slot < steps.size() && size > 1 ? steps[slot] : 0);
  }
  return loop;
}

Loops select_loops(const Loops& loops, AxisMask chosen) {
  return make_loops(loops.sizes, loops.strides, chosen, std::nullopt);
}

Loops nest_loops(std::initializer_list<const Loops*> nests) {
  Loops all;
  all.strides.resize((*nests.begin())->strides.size());
  for (const Loops* nest : nests) {
    if (nest->count() == 1) continue;
    all.sizes.append(nest->sizes);
    for (std::size_t slot = 0; slot < all.strides.size(); ++slot) {
      all.strides[slot].append(nest->strides[slot]);
    }
  }
  return select_loops(all, every_axis);
}

Loops plan_elements(const Call& call) {
  const Shape& shape = call.out.impl().shape;
  SlotStrides strides = output_strides(call);
  if (call.is<Gather>()) {
    strides[0] = leading_strides(call.inputs[0], 1, shape.size());
    strides[1] = strides_over(call.inputs[1], shape.size());
  }
  if (uses(call.epilogue, Op::index)) strides.push_back(row_major_strides(shape));
  return make_loops(shape, strides, every_axis, call.out_slot());
}

RowLoops plan_rows(const Call& call) {
  const auto* reduce = std::get_if<Reduce>(&call.primitive);
  const Shape& shape = reduce != nullptr ? reduce->shape : call.out.shape();
  const AxisMask axes = reduce != nullptr ? reduce->axes : std::get<Normalize>(call.primitive).axes;

  SlotStrides strides = output_strides(call);
  if (call.out.shape().size() < shape.size()) {
    for (Strides& steps : strides) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (has_axis(axes, axis)) steps.insert(axis, 0);
      }
    }
  }
  std::size_t largest = 0;
  for (std::size_t slot = 0; slot < call.own_inputs(); ++slot) {
    strides[slot] = strides_over(call.inputs[slot], shape.size());
    if (call.inputs[slot].size() > call.inputs[largest].size()) largest = slot;
  }
  const bool counts_position = reduce != nullptr && finds_position(reduce->kind);
  return {
      make_loops(shape, strides, ~axes, largest),
      make_loops(shape, strides, axes, counts_position ? std::nullopt : std::optional(largest))};
}

LineLoops plan_lines(const Call& call, std::size_t axis) {
  const Shape& shape = call.out.shape();
  SlotStrides strides;
  LineLoops plan;
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    strides.push_back(strides_over(call.operand(slot), shape.size()));
    plan.steps.push_back(strides.back()[axis]);
  }
  plan.lines = make_loops(shape, strides, ~(AxisMask{1} << axis), call.out_slot());
  return plan;
}

ScatterLoops plan_scatter(const Call& call) {
  const std::size_t axis = std::get<Scatter>(call.primitive).axis;
  const auto length_of = [&](const Tensor& tensor) {
    const std::size_t missing = call.out.shape().size() - tensor.shape().size();
    return axis < missing ? 1 : tensor.shape()[axis - missing];
  };
  const LineLoops plan = plan_lines(call, axis);
  AxisMask columns = 0;
  for (std::size_t loop = 0; loop < plan.lines.rank(); ++loop) {
    if (plan.lines.strides[1][loop] == 0) columns |= AxisMask{1} << loop;
  }
  return {select_loops(plan.lines, ~columns), select_loops(plan.lines, columns), plan.steps,
          std::max(length_of(call.inputs[0]), length_of(call.inputs[1])), length_of(call.out)};
}

MatmulLoops plan_matmul(const Call& call) {
  const Shape& shape = call.out.shape();
  const std::size_t m_axis = shape.size() - 2;
  const std::size_t n_axis = shape.size() - 1;
  SlotStrides strides = output_strides(call);
  strides[0] = strides_over(call.inputs[0], shape.size());
  strides[1] = strides_over(call.inputs[1], shape.size());

  MatmulLoops plan;
  plan.m = shape[m_axis];
  plan.n = shape[n_axis];
  plan.k = call.inputs[0].shape().back();
  plan.k_strides = {std::exchange(strides[0][n_axis], 0), std::exchange(strides[1][m_axis], 0)};

  // Merging the batch with `m` leaves a last loop that is longer than `m` just when they fold.
  Loops rows = make_loops(shape, strides, axis_range(0, n_axis), std::nullopt);
  const bool last_loop_is_rows = rows.strides[1].back() == 0;
  if (last_loop_is_rows) plan.m = rows.sizes.back();
  for (std::size_t slot = 0; slot < strides.size(); ++slot) {
    plan.m_strides.push_back(last_loop_is_rows ? rows.strides[slot].back() : 0);
    plan.n_strides.push_back(strides[slot][n_axis]);
  }
  plan.batch = select_loops(rows, axis_range(0, rows.rank() - (last_loop_is_rows ? 1 : 0)));
  return plan;
}

AttentionLoops plan_attention(const Call& call) {
  const Shape& shape = call.out.shape();
  const std::size_t row_axis = shape.size() - 2;
  const std::size_t column_axis = shape.size() - 1;
  SlotStrides strides = output_strides(call);
  for (std::size_t slot = 0; slot < call.own_inputs(); ++slot) {
    strides[slot] = strides_over(call.inputs[slot], shape.size());
  }
  const auto take = [&](std::size_t slot, std::size_t axis) -> std::int64_t {
    return slot < call.own_inputs() ? std::exchange(strides[slot][axis], 0) : 0;
  };
  const std::array key_steps{std::int64_t{0}, take(1, row_axis), take(2, row_axis),
                             take(3, column_axis)};
  const std::array depth_steps{take(0, column_axis), take(1, column_axis)};
  const auto over = [&](std::size_t first, std::size_t last) {
    return make_loops(shape, strides, axis_range(first, last), std::nullopt);
  };
  const Shape& key = call.inputs[1].shape();
  return {over(0, row_axis), over(row_axis, column_axis),
          single_loop(call, key[key.size() - 2], key_steps),
          single_loop(call, key.back(), depth_steps), over(column_axis, shape.size())};
}

Loops plan_output_axes(const Call& call, std::size_t first, std::size_t last) {
  return make_loops(call.out.shape(), output_strides(call), axis_range(first, last), std::nullopt);
}

}  // namespace treadle::detail
