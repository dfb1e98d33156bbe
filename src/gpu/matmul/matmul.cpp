// Plans Matmul.
#include "core/types.hpp"
#include "gpu/gemv/gemv.hpp"
#include "gpu/matmul/gemm_tma.hpp"
#include "gpu/reduce/rows.hpp"
#include "gpu/scratch.hpp"

namespace treadle::detail::gpu {
namespace {

Gemm matmul_as_gemm(const Call& call, std::int64_t unit, std::array<bool, 2> is_padded) {
  const MatmulLoops plan = plan_matmul(call);
  Gemm gemm{.batch = plan.batch, .sides = {}, .depth = plan.k, .unit = unit};
  gemm.sides[0].positions = single_loop(call, plan.m, plan.m_strides);
  gemm.sides[1].positions = single_loop(call, plan.n, plan.n_strides);
  set_matrix_side(gemm, 0, call.inputs[0], plan.m_strides[0], plan.k_strides[0], is_padded[0]);
  set_matrix_side(gemm, 1, call.inputs[1], plan.n_strides[1], plan.k_strides[1], is_padded[1]);
  return gemm;
}

/// Whether a side that is not aligned had better be read in place, value by value, than copied.
bool is_read_singly(const Launcher& launcher, const Gemm& gemm, std::size_t side) {
  constexpr std::int64_t few_uses = 16;
  return !gemm.sides[side].has_vectors && gemm.sides[side].order == FetchOrder::k_first &&
         gemm.sides[1 - side].positions.count() <= few_uses && !launcher.constants[side];
}

std::vector<Variant> list_matmuls(const Launcher& launcher, const Call& call) {
  const Gemm gemm = matmul_as_gemm(call, 8, {});
  GemmShape shape = as_matmul(shape_of(call, gemm));
  shape.has_aligned_lines = std::ranges::all_of(gemm.sides, [](const GemmSide& side) {
    return !side.has_vectors || side.line_stride % TensorMap::row_length == 0;
  });
  shape.has_plain_words = !is_read_singly(launcher, gemm, 0) && !is_read_singly(launcher, gemm, 1);
  std::vector<Variant> variants = gemm_variants(launcher, shape);
  if (shape.has_plain_words) add_tma_variants(variants, launcher, call, shape);
  return variants;
}

/// A copy keeps the operand's order, which spares it a transpose. A lone row or column goes along
/// k.
std::size_t axis_to_pack(const Tensor& operand, std::size_t side) {
  const std::size_t last = operand.shape().size() - 1;
  if (std::min(operand.shape()[last], operand.shape()[last - 1]) == 1) return last - side;
  const Strides& strides = operand.strides();
  return std::abs(strides[last]) <= std::abs(strides[last - 1]) ? last : last - 1;
}

void run_matmul(Launcher& launcher, const Call& call, const Variant& variant) {
  const std::int64_t unit = unit_of(call, variant);
  Gemm gemm = matmul_as_gemm(call, unit, {});
  const auto needs_packing = [&](std::size_t side) {
    // Matrix cores outrun single loads, so a copy pays where each value is used this often.
    constexpr std::int64_t many_uses = 1024;
    if (gemm.sides[side].has_vectors || variant.cores == nullptr) return false;
    if (unit == 8) return variant.copies_words() || !is_read_singly(launcher, gemm, side);
    return gemm.sides[1 - side].positions.count() >= many_uses &&
           variant.cycles > 10 * launcher.driver.launch_cycles();
  };
  if (!needs_packing(0) && !needs_packing(1)) return run_gemm(launcher, call, gemm, variant);

  Call packed = call;
  std::array<bool, 2> is_padded{};
  // Packing one operand can change how the batches merge, and with that the other's alignment.
  for (const std::size_t side : {0, 1, 0}) {
    if (!needs_packing(side)) continue;
    Tensor& operand = packed.inputs[side];
    const std::size_t axis = axis_to_pack(operand, side);
    // It does not depend on the variant, so that all shapes share one copy of a weight.
    const bool aligns_lines =
        unit == 8 && operand.shape()[axis] > 256 &&
        std::ranges::any_of(launcher.driver.matrix_cores(), &MatrixCores::works_in_background);
    operand = packed_along(launcher, operand, axis, aligns_lines ? TensorMap::row_length : unit);
    is_padded[side] = true;
    gemm = matmul_as_gemm(packed, unit, is_padded);
  }
  run_gemm(launcher, packed, gemm, variant);
}

/// A reduction would spend more on 16-bit values one by one than it takes to read them.
bool has_long_ragged_lines(const Launcher& launcher, const Call& call, const MatmulLoops& plan) {
  constexpr std::int64_t many_values = std::int64_t{1} << 22;
  const std::size_t matrix = plan.m == 1 ? 1 : 0;
  return planes_of(call) == 1 && !launcher.driver.matrix_cores().empty() && plan.k % 4 != 0 &&
         plan.k_strides[matrix] == 1 && std::min(plan.k, plan.m * plan.n) >= 512 &&
         plan.m * plan.n * plan.k >= many_values;
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Matmul& /*matmul*/) {
  const auto fills_tiles = [](std::int64_t m, std::int64_t n) {
    return std::min(m, n) > 1 && m * n > 64;
  };
  const auto run_tiled = [&] {
    launcher.choices.run_best(launcher, call, {list_matmuls, run_matmul});
  };
  // Planning only ever adds rows, so most calls are settled without it.
  const Shape& shape = call.out.shape();
  if (fills_tiles(shape[shape.size() - 2], shape.back())) return run_tiled();
  if (is_ragged_gemv(call)) return plan_gemv(launcher, {&call}).run(launcher);
  const MatmulLoops plan = plan_matmul(call);
  if (fills_tiles(plan.m, plan.n) || has_long_ragged_lines(launcher, call, plan))
    return run_tiled();

  // Where a tile would be mostly empty, nothing is reused, and the product is just a reduction.
  const Loops rows = single_loop(call, plan.m, plan.m_strides);
  const Loops columns = single_loop(call, plan.n, plan.n_strides);
  const DType stored = call.inputs[0].dtype();
  const Reduce dot{.source = {{Op::input, stored, {0}},
                              {Op::input, stored, {1}},
                              {Op::multiply, compute_type(stored), {0, 1}}},
                   .source_inputs = 2};
  run_reduce(
      launcher, call, dot,
      {nest_loops({&plan.batch, &rows, &columns}), single_loop(call, plan.k, plan.k_strides)});
}

}  // namespace treadle::detail::gpu
