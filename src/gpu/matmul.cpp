// Plans Matmul.
#include "core/types.hpp"
#include "gpu/gemm.hpp"
#include "gpu/rows.hpp"

namespace treadle::detail::gpu {

void run(Launcher& launcher, const Call& call, const Matmul& /*matmul*/) {
  const MatmulLoops plan = plan_matmul(call);
  const Loops rows = single_loop(call, plan.m, plan.m_strides);
  const Loops columns = single_loop(call, plan.n, plan.n_strides);
  const DType stored = call.inputs[0].dtype();

  // Where a tile would be mostly empty, nothing is reused, and the product is just a reduction.
  if (std::min(plan.m, plan.n) == 1 || plan.m * plan.n <= 64) {
    const Reduce dot{.source = {{Op::input, stored, {0}},
                                {Op::input, stored, {1}},
                                {Op::multiply, compute_type(stored), {0, 1}}},
                     .source_inputs = 2};
    return run_reduce(
        launcher, call, dot,
        {nest_loops({&plan.batch, &rows, &columns}), single_loop(call, plan.k, plan.k_strides)});
  }
  Gemm gemm{.batch = plan.batch, .sides = {}, .depth = plan.k};
  gemm.sides[0].positions = rows;
  gemm.sides[1].positions = columns;
  set_matrix_side(gemm, 0, call.inputs[0], plan.m_strides[0], plan.k_strides[0]);
  set_matrix_side(gemm, 1, call.inputs[1], plan.n_strides[1], plan.k_strides[1]);
  run_gemm(launcher, call, gemm);
}

}  // namespace treadle::detail::gpu
