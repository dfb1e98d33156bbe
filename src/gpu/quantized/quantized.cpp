// Plans QuantizedMatmul and Dequantize.
#include "gpu/quantized/quantized.hpp"

#include "core/fail.hpp"
#include "gpu/codegen/spelling.hpp"
#include "gpu/gemv/gemv.hpp"
#include "gpu/matmul/gemm.hpp"
#include "gpu/scratch.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile quantized_blocks_file{"quantized_blocks", quantized_blocks_kernel};
constexpr KernelFile quantized_steps_file{"quantized_steps", quantized_steps_kernel};
constexpr KernelFile byte_dots_file{"byte_dots", byte_dots_kernel};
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
  kernel.text([&] {
    const DType dtype = call.inputs[scales_slot].dtype();
    return fmt::format("#define SCALE_BITS {}\n#define SCALE_FROM_BITS(bits) {}\n",
                       dtype == float32 ? "float_bits" : "to_uint",
                       dtype == float32 ? "float_from_bits(bits)" : from_bits("bits", dtype));
  });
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
}

/// The activations, or a copy, as rows of whole blocks that are aligned to 16 bytes.
Tensor in_whole_blocks(Launcher& launcher, const Tensor& x) {
  const bool is_ready = x.shape()[1] % BlockFormat::block_depth == 0 && x.strides()[1] == 1 &&
                        (x.shape()[0] == 1 || x.strides()[0] % 8 == 0) && is_aligned(x, 16);
  return is_ready ? x : packed_along(launcher, x, 1, BlockFormat::block_depth);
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

void bind_quantized_steps(KernelBuilder& kernel, const Call& call, const Call* second,
                          bool has_byte_dots) {
  const BlockFormat& format = std::get<QuantizedMatmul>(call.primitive).format;
  bind_block_format(kernel, call, format);
  if (has_byte_dots) kernel.include(byte_dots_file);
  kernel.include(quantized_steps_file);
  kernel.define("GROUPS", format.group_size() < BlockFormat::block_depth ? 2 : 1);
  kernel.define("SCALE_BYTES", item_bytes(call.inputs[scales_slot].dtype()));
  for (int matrix = 0; matrix < (second != nullptr ? 2 : 1); ++matrix) {
    const auto& inputs = (matrix == 0 ? call : *second).inputs;
    kernel.buffer_of_words({"codes", matrix}, inputs[codes_slot]);
    kernel.buffer({"scales", matrix}, inputs[scales_slot], Parameter::Kind::input, true);
    if (format.has_factors)
      kernel.buffer({"factors", matrix}, inputs[factors_slot], Parameter::Kind::input, true);
  }
}

void run(Launcher& launcher, const Call& call, const QuantizedMatmul& /*matmul*/) {
  if (call.out.shape()[0] > most_quantized_gemv_rows)
    return launcher.choices.run_best(launcher, call, {list_quantized_gemms, run_quantized_gemm});
  const Tensor x = in_whole_blocks(launcher, call.inputs[0]);
  Call padded = call;
  padded.inputs[0] = view_of(x, {x.shape()[0], round_up(x.shape()[1], BlockFormat::block_depth)},
                             {x.strides()[0], 1});
  plan_gemv(launcher, {&padded}).run(launcher);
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
    bind_places(kernel, call);
    bind_loops(kernel, "ROW", rows, call.own_inputs());
    bind_loops(kernel, "COLUMN", plan_output_axes(call, 1, 2), call.own_inputs());
    bind_epilogue(kernel, call, axis);
  });
}

}  // namespace treadle::detail::gpu
