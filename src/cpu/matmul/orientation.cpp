#include "cpu/matmul/orientation.hpp"

#include <algorithm>

namespace treadle::detail::cpu::linear {

Orientation::Orientation(const Call& call, const MatmulLoops& plan, Constants constants,
                         bool transposed)
    : left_slot(transposed ? 1 : 0),
      right_slot(transposed ? 0 : 1),
      has_constant_left(constants[left_slot]),
      has_constant_right(constants[right_slot]),
      rows(transposed ? plan.n : plan.m),
      columns(transposed ? plan.m : plan.n),
      depth(plan.k) {
  const auto& row_steps = transposed ? plan.n_strides : plan.m_strides;
  const auto& column_steps = transposed ? plan.m_strides : plan.n_strides;
  std::copy(row_steps.begin(), row_steps.end(), steps[width_axis].begin());
  std::copy(column_steps.begin(), column_steps.end(), steps[channel_axis].begin());
  // Along an axis of one element, the step that the fast paths look for is as true as any.
  const auto along = [](std::int64_t size, std::int64_t step) { return size == 1 ? 1 : step; };
  const DType dtype = call.inputs[0].impl().dtype;
  left = {data_of(call.inputs[left_slot]), dtype,
          matrix_steps(row_steps[left_slot], along(depth, plan.k_strides[left_slot]))};
  right = {data_of(call.inputs[right_slot]), dtype,
           matrix_steps(plan.k_strides[right_slot], along(columns, column_steps[right_slot]))};
  has_gapless_out = along(columns, column_steps[call.out_slot()]) == 1;
}

double Orientation::cycles(const Kernels& kernels) const {
  const auto m = static_cast<double>(rows);
  const auto n = static_cast<double>(columns);
  // A tile of one vector is bound by its loads, and so costs as much as this many.
  constexpr double least_vectors = 1.4;
  constexpr double products_per_cycle = 2;
  constexpr double scattered_store_cycles = 0.7;
  const double vectors =
      std::max(least_vectors, static_cast<double>(ceil_div(columns, kernels.lanes)));
  return m * vectors / products_per_cycle + m * left_cost() + n * right_cost() +
         (has_gapless_out ? 0 : scattered_store_cycles * m * n / static_cast<double>(depth));
}

Method Orientation::method(const Kernels& kernels) const {
  if (!is_float(kernels.type)) return Method::tiles;
  const bool has_columns = right.steps[width_axis] == 1;
  if (rows > 1) {
    // The few rows must stay in the level 2 cache, and be long enough to pay for the sums across
    // lanes. Packed panels need none.
    constexpr std::int64_t most_bytes = 512 << 10;
    const bool is_few = rows <= std::min(3 * kernels.lanes / 4, columns / 4) &&
                        depth >= 16 * kernels.lanes && rows * depth * kernels.item <= most_bytes;
    return is_few && has_columns && !has_constant_right ? Method::dots : Method::tiles;
  }
  if (has_columns && depth >= 2 * kernels.lanes) return Method::dots;
  const bool has_rows = right.steps[channel_axis] == 1 && columns >= kernels.lanes;
  return has_rows ? Method::weighted_rows : Method::tiles;
}

Orientation orient(const Call& call, const MatmulLoops& plan, Constants constants,
                   const Kernels& kernels) {
  const Orientation plain(call, plan, constants, false);
  if (plain.method(kernels) != Method::tiles) return plain;
  const Orientation transposed(call, plan, constants, true);
  // The estimates are rough, so a near tie stays as it was asked for.
  const bool is_better = transposed.method(kernels) != Method::tiles ||
                         transposed.cycles(kernels) < 0.95 * plain.cycles(kernels);
  return is_better ? transposed : plain;
}

}  // namespace treadle::detail::cpu::linear
