// Plans QuantizedMatmul and Dequantize.
#include "core/fail.hpp"
#include "gpu/codegen/spelling.hpp"
#include "gpu/matmul/gemm.hpp"
#include "gpu/scratch.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile quantized_blocks_file{"quantized_blocks", quantized_blocks_kernel};
constexpr KernelFile quantized_gemv_file{"quantized_gemv", quantized_gemv_kernel};
constexpr KernelFile quantized_side_file{"quantized_side", quantized_side_kernel};
constexpr KernelFile dequantize_file{"dequantize", dequantize_kernel};

const char* offset_word(BlockFormat::Offset offset) {
  switch (offset) {
    case BlockFormat::Offset::midpoint: return "MIDPOINT";
    case BlockFormat::Offset::zero_point: return "ZERO_POINT";
    case BlockFormat::Offset::minimum: return "MINIMUM";
  }
  return nullptr;
}

/// quantized_blocks.kernel, and the sizes that it names.
void bind_block_format(KernelBuilder& kernel, const Call& call, const BlockFormat& format) {
  kernel.include(quantized_blocks_file);
  kernel.define("BITS", format.bits);
  kernel.define_choice("OFFSET", format.offset, offset_word);
  kernel.define("HAS_FACTORS", format.has_factors ? 1 : 0);
  kernel.index("blocks", call.inputs[codes_slot].shape()[1]);
  kernel.index("scale_count", call.inputs[scales_slot].shape()[1]);
  kernel.scalar("scale_shift", format.scale_shift(), int32);
  kernel.scalar("two_to_23_bits", std::bit_cast<std::uint32_t>(0x1p23F), uint32);
  if (!format.has_factors) return;
  kernel.index("factor_count", call.inputs[factors_slot].shape()[1]);
  kernel.scalar("group_shift", format.group_shift, int32);
}

/// All that its units need, but the buffer of scales.
void bind_decoding(KernelBuilder& kernel, const Call& call, const BlockFormat& format) {
  bind_block_format(kernel, call, format);
  kernel.buffer("codes", call.inputs[codes_slot], Parameter::Kind::input, true);
  if (format.has_factors) {
    kernel.buffer("factors", call.inputs[factors_slot], Parameter::Kind::input);
  }
  kernel.text([&] {
    const DType dtype = call.inputs[scales_slot].dtype();
    return fmt::format("#define SCALE_BITS {}\n#define SCALE_FROM_BITS(bits) {}\n",
                       dtype == float32 ? "float_bits" : "to_uint",
                       dtype == float32 ? "float_from_bits(bits)" : from_bits("bits", dtype));
  });
}

void bind_matrix_output(KernelBuilder& kernel, const Call& call, const VectorAxis& axis) {
  bind_places(kernel, call);
  bind_loops(kernel, "ROW", plan_output_axes(call, 0, 1), call.own_inputs());
  bind_loops(kernel, "COLUMN", plan_output_axes(call, 1, 2), call.own_inputs());
  bind_epilogue(kernel, call, axis);
}

/// The activations, or a copy, as rows of whole blocks that are aligned to 16 bytes.
Tensor in_whole_blocks(Launcher& launcher, const Tensor& x) {
  const bool is_ready = x.shape()[1] % BlockFormat::block_depth == 0 && x.strides()[1] == 1 &&
                        (x.shape()[0] == 1 || x.strides()[0] % 8 == 0) && is_aligned(x, 16);
  return is_ready ? x : packed_along(launcher, x, 1, BlockFormat::block_depth);
}

struct GemvTiling {
  /// That each thread sums.
  std::int64_t rows;
  int group_size;
  /// The threads that lie side by side, with four columns each.
  std::int64_t across;
};

GemvTiling choose_gemv_tiling(const Launcher& launcher, const Call& call) {
  constexpr std::int64_t most_rows = 4;
  constexpr std::int64_t most_threads = 256;
  constexpr std::int64_t tile_threads = BlockFormat::tile_rows / 4;
  constexpr std::int64_t most_across = 32;
  // A compute unit needs about so many groups to keep enough loads in flight.
  constexpr std::int64_t groups_per_unit = 3;
  const Shape& shape = call.out.shape();
  const std::int64_t rows = std::min(power_of_two_above(shape[0]), most_rows);
  // The partial sums take at most half of the shared memory.
  const int threads =
      launcher.group_size(std::min(most_threads, launcher.limits.shared_bytes / (2 * rows * 16)));
  // A wider group shares more activations and joins fewer slices, but leaves fewer groups.
  const auto gains_from_width = [&](std::int64_t across) {
    const std::int64_t groups = ceil_div(shape[0], rows) * ceil_div(shape[1], 8 * across);
    return groups >= groups_per_unit * launcher.driver.compute_units() ||
           threads / across >= 2 * call.inputs[codes_slot].shape()[1];
  };
  std::int64_t across = tile_threads;
  while (across < most_across && gains_from_width(across)) across *= 2;
  return {rows, threads, std::min<std::int64_t>(across, threads)};
}

void run_quantized_gemv(Launcher& launcher, const Call& call, const BlockFormat& format) {
  const Tensor x = in_whole_blocks(launcher, call.inputs[0]);
  const GemvTiling tiling = choose_gemv_tiling(launcher, call);
  const Shape& shape = call.out.shape();
  const std::int64_t row_groups = ceil_div(shape[0], tiling.rows);
  const Grid grid{row_groups * ceil_div(shape[1], 4 * tiling.across), tiling.group_size,
                  is_wide(call)};
  launcher.launch(quantized_gemv_file, grid, [&](KernelBuilder& kernel) {
    bind_block_format(kernel, call, format);
    kernel.define("ROWS", tiling.rows);
    kernel.define("ACROSS", tiling.across);
    kernel.define("RUNS", format.group_size() < BlockFormat::block_depth ? 2 : 1);
    kernel.index("rows", shape[0]);
    kernel.index("columns", shape[1]);
    kernel.index("row_groups", row_groups);
    kernel.index("row_stride", x.strides()[0]);
    bind_vectors(kernel, 0, x);
    kernel.buffer_of_words("codes", call.inputs[codes_slot]);
    for (std::size_t slot = scales_slot; slot < call.own_inputs(); ++slot) {
      bind_vectors(kernel, slot, call.inputs[slot]);
    }
    bind_matrix_output(kernel, call, {});
  });
}

/// Its sides have only their positions yet.
Gemm quantized_as_gemm(const Call& call) {
  Gemm gemm{.batch = single_loop(call, 1, {}), .sides = {}, .depth = call.inputs[0].shape()[1]};
  gemm.sides[0].positions = plan_output_axes(call, 0, 1);
  gemm.sides[1].positions = plan_output_axes(call, 1, 2);
  return gemm;
}

std::vector<Variant> list_quantized_gemms(const Launcher& launcher, const Call& call) {
  GemmShape shape = as_matmul(shape_of(call, quantized_as_gemm(call)));
  const Tensor& x = call.inputs[0];
  shape.operand_bytes =
      static_cast<double>(x.size() * item_bytes(x.dtype()) + call.inputs[codes_slot].size());
  return gemm_variants(launcher, shape);
}

void run_quantized_gemm(Launcher& launcher, const Call& call, const Variant& variant) {
  Gemm gemm = quantized_as_gemm(call);
  gemm.unit = unit_of(call, variant);
  const Tensor x = in_whole_blocks(launcher, call.inputs[0]);
  set_matrix_side(gemm, 0, x, x.strides()[0], 1, true);
  GemmSide& weights = gemm.sides[1];
  weights.tensor = call.inputs[scales_slot];
  weights.describe = [&](KernelBuilder& kernel, int tag) {
    kernel.include(quantized_side_file, tag);
    bind_decoding(kernel, call, std::get<QuantizedMatmul>(call.primitive).format);
  };
  run_gemm(launcher, call, gemm, variant);
}

}  // namespace

void run(Launcher& launcher, const Call& call, const QuantizedMatmul& matmul) {
  constexpr std::int64_t most_gemv_rows = 16;
  if (call.out.shape()[0] <= most_gemv_rows) {
    return run_quantized_gemv(launcher, call, matmul.format);
  }
  launcher.choices.run_best(launcher, call, {list_quantized_gemms, run_quantized_gemm});
}

void run(Launcher& launcher, const Call& call, const Dequantize& dequantize) {
  const Shape& shape = call.out.shape();
  const Loops rows = plan_output_axes(call, 0, 1);
  const VectorAxis axis =
      vectors_if_packed(plan_output_axes(call, 1, 2), {&rows}, call.out_slot(), call.out);
  const std::int64_t row_quads = ceil_div(shape[1], 4);
  const int threads = launcher.group_size(256);
  const Grid grid{ceil_div(shape[0] * row_quads, threads), threads, is_wide(call)};
  launcher.launch(dequantize_file, grid, [&](KernelBuilder& kernel) {
    bind_decoding(kernel, call, dequantize.format);
    bind_elements(kernel, 0, call.inputs[0]);
    bind_elements(kernel, scales_slot, call.inputs[scales_slot]);
    kernel.define("WIDTH", axis.width);
    kernel.index("rows", shape[0]);
    kernel.index("depth", shape[1]);
    kernel.index("row_quads", row_quads);
    bind_matrix_output(kernel, call, axis);
  });
}

}  // namespace treadle::detail::gpu
