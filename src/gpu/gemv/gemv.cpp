#include "gpu/gemv/gemv.hpp"

#include "core/fail.hpp"
#include "core/types.hpp"
#include "gpu/codegen/spelling.hpp"
#include "gpu/quantized/quantized.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile gemv_file{"gemv", gemv_kernel};
constexpr KernelFile float_steps_file{"float_steps", float_steps_kernel};
constexpr KernelFile ragged_steps_file{"ragged_steps", ragged_steps_kernel};

constexpr std::int64_t gemv_word_bytes = 16;

/// Whether the last axis is whole blocks, which can be loaded in words.
bool has_whole_blocks(const Tensor& x) {
  return x.shape().back() % BlockFormat::block_depth == 0 && x.strides().back() == 1 &&
         is_aligned(x, gemv_word_bytes);
}

bool is_one_row(const Tensor& x) { return x.ndim() > 0 && x.size() == x.shape().back(); }

bool has_quantized_gemv(const Call& call) {
  const Tensor& x = call.inputs[0];
  return x.shape()[0] <= most_quantized_gemv_rows && has_whole_blocks(x) &&
         (x.shape()[0] == 1 || x.strides()[0] % 8 == 0);
}

bool is_ragged(const Call& call) {
  const Tensor& weights = call.inputs[1];
  return call.is<Matmul>() &&
         !(has_whole_blocks(call.inputs[0]) && is_aligned(weights, gemv_word_bytes) &&
           weights.strides().back() * item_bytes(weights.dtype()) % gemv_word_bytes == 0);
}

/// With fewer or longer columns, a reduction does better, since it can divide k among groups. It
/// also does with ragged ones that it can load four values at a time.
bool has_float_gemv(const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& weights = call.inputs[1];
  const std::int64_t columns = call.out.shape().back();
  const bool has_single_loads =
      x.dtype() != float32 && (x.size() | weights.strides().back()) % 4 != 0;
  return compute_type(x.dtype()) == float32 && is_one_row(call.out) && x.strides().back() == 1 &&
         weights.strides()[weights.ndim() - 2] == 1 && x.size() <= 8 * columns && columns >= 16 &&
         (has_single_loads || !is_ragged(call));
}

/// Whether one kernel can read either's matrix.
bool have_one_form(const Call& a, const Call& b) {
  if (a.primitive != b.primitive || is_ragged(a) != is_ragged(b)) return false;
  return !a.is<QuantizedMatmul>() || a.inputs[scales_slot].dtype() == b.inputs[scales_slot].dtype();
}

/// Whether it is an RMS norm of one row, times at most one row of gains.
bool is_plain_rms_norm(const Call& norm) {
  const auto* normalize = std::get_if<Normalize>(&norm.primitive);
  const Shape& shape = norm.out.shape();
  if (normalize == nullptr || normalize->kind != Normalize::Kind::rms_norm ||
      !is_one_row(norm.out) || !has_axis(normalize->axes, shape.size() - 1)) {
    return false;
  }
  const auto is_row = [&](const Tensor& x) {
    return is_one_row(x) && x.size() == norm.out.size() && has_whole_blocks(x);
  };
  const auto is_plain = [&](const Node& node) {
    if (node.op == Op::cast && node.type != float32) return node.type == norm.out.dtype();
    return compute_type(node.type) == float32 && (node.op == Op::result || node.op == Op::input ||
                                                  node.op == Op::cast || node.op == Op::multiply);
  };
  const auto count = [&](Op op) { return std::ranges::count(norm.epilogue, op, &Node::op); };
  return std::ranges::all_of(norm.inputs, is_row) && std::ranges::all_of(norm.epilogue, is_plain) &&
         count(Op::result) == 1 && count(Op::input) == count(Op::multiply) &&
         count(Op::input) == std::ssize(norm.inputs) - 1 && norm.inputs.size() <= 2;
}

struct GemvTiling {
  /// In what form the one row of activations is copied to shared memory.
  enum class Staging : std::uint8_t { none, floats, bytes };

  GemvTiling(const Launcher& launcher, const FusedCall& fused);

  std::int64_t row_groups() const { return ceil_div(all_rows, rows); }
  std::int64_t groups() const { return row_groups() * ceil_div(columns, 4 * across); }
  std::int64_t slices() const { return threads / matrices / across; }
  /// As the kernel lays its workspace out. Vulkan makes a pipeline for each size, so it is rounded.
  std::int64_t shared_bytes() const {
    const std::int64_t block_words = staging == Staging::bytes ? 5 : 9;
    const std::int64_t staged = threads / 4 + depth / BlockFormat::block_depth * block_words;
    return round_up((rows * threads + (staging == Staging::none ? 0 : staged)) * gemv_word_bytes,
                    1024);
  }

  std::int64_t columns;
  std::int64_t all_rows;
  std::int64_t depth;
  std::int64_t matrices;
  /// That each thread sums.
  std::int64_t rows;
  /// Along k, and how many a thread loads at a time.
  std::int64_t steps;
  std::int64_t together = 1;
  int threads;
  /// The threads that lie side by side, with four columns each.
  std::int64_t across = 4;
  Staging staging = Staging::none;
};

GemvTiling::GemvTiling(const Launcher& launcher, const FusedCall& fused)
    : columns(fused.call->out.shape().back()),
      all_rows(fused.call->out.size() / columns),
      depth(fused.call->inputs[0].shape().back()),
      matrices(fused.gate != nullptr ? 2 : 1),
      rows(std::min<std::int64_t>(power_of_two_above(all_rows), 4)) {
  const Call& call = *fused.call;
  const bool is_quantized = call.is<QuantizedMatmul>();
  if (is_quantized) {
    steps = depth / BlockFormat::block_depth;
  } else if (is_ragged(call)) {
    steps = depth;
    together = 8;
  } else {
    steps = depth * item_bytes(call.inputs[0].dtype()) / gemv_word_bytes;
    together = 2;
  }
  const std::int64_t units = launcher.driver.compute_units();
  const std::int64_t turns = ceil_div(steps, together);
  // Where a unit gets only one group, that must be large to keep enough loads in flight.
  const std::int64_t wanted = groups() <= 2 * units && turns >= 128 && rows == 1 ? 512 : 256;
  // The partial sums take at most half of the shared memory.
  threads = launcher.group_size(
      std::min<std::int64_t>(wanted, launcher.limits.shared_bytes / (2 * rows * gemv_word_bytes)));
  // A wider group shares more activations and joins fewer slices, but leaves fewer groups.
  constexpr std::int64_t most_across = 32;
  constexpr std::int64_t groups_per_unit = 3;
  while (across < most_across && slices() > 8 &&
         (groups() >= 2 * groups_per_unit * units || slices() >= 2 * turns)) {
    across *= 2;
  }
  across = std::clamp<std::int64_t>(threads / matrices, 1, across);

  if (all_rows > 1 || threads < 32 || is_ragged(call)) return;
  if (fused.prologue != nullptr) staging = Staging::floats;
  if (is_quantized && launcher.driver.has_byte_dot()) staging = Staging::bytes;
  if (shared_bytes() > std::min(launcher.limits.shared_bytes, launcher.shared_room()))
    staging = Staging::none;
}

void bind_float_steps(KernelBuilder& kernel, const Call& call, const Call* second) {
  const DType dtype = call.inputs[1].dtype();
  const bool has_words = !is_ragged(call);
  kernel.include(has_words ? float_steps_file : ragged_steps_file);
  kernel.define("WORD_QUADS", 4 / item_bytes(dtype));
  kernel.text([&] {
    return fmt::format("#define WEIGHT_FROM_BITS(bits) {}\n",
                       dtype == float32 ? "float_from_bits(bits)" : from_bits("bits", dtype));
  });
  for (int matrix = 0; matrix < (second != nullptr ? 2 : 1); ++matrix) {
    const Tensor& weights = (matrix == 0 ? call : *second).inputs[1];
    if (has_words) {
      kernel.buffer_of_words({"weights", matrix}, weights);
    } else {
      kernel.buffer({"weights", matrix}, weights, Parameter::Kind::input);
    }
    const std::int64_t step_values = has_words ? gemv_word_bytes / item_bytes(dtype) : 1;
    kernel.index({"column_steps", matrix}, weights.strides().back() / step_values);
  }
}

void bind_activations(KernelBuilder& kernel, const FusedCall& fused, const GemvTiling& tiling) {
  const Call* norm = fused.prologue;
  const Tensor& x = (norm != nullptr ? norm : fused.call)->inputs[0];
  const bool has_gains = norm != nullptr && norm->inputs.size() > 1;
  kernel.define("STAGES", tiling.staging == GemvTiling::Staging::none ? 0 : 1);
  kernel.define("NORMS", norm != nullptr ? 1 : 0);
  kernel.define("HAS_GAINS", has_gains ? 1 : 0);
  const std::int64_t run_quads = tiling.staging == GemvTiling::Staging::bytes ? 4 : 1;
  kernel.define("RUN_QUADS", run_quads);
  kernel.define("STAGED_TOGETHER", run_quads > 1 ? 1 : 2);
  kernel.index("runs", tiling.depth / (4 * run_quads));
  kernel.index("row_stride", tiling.all_rows > 1 ? x.strides()[0] : 0);
  (is_ragged(*fused.call) ? bind_elements : bind_vectors)(kernel, 0, x);
  if (has_gains) bind_vectors(kernel, 1, norm->inputs[1]);
  if (norm == nullptr) return;
  const DType stored = norm->out.dtype();
  kernel.scalar("eps", std::get<Normalize>(norm->primitive).eps, float32);
  kernel.mark(static_cast<std::int64_t>(stored));
  kernel.text([&] {
    return fmt::format("#define AS_STORED(value) {}\n",
                       stored == float32 ? "value" : from_bits(to_bits("value", stored), stored));
  });
}

}  // namespace

bool is_ragged_gemv(const Call& call) { return has_float_gemv(call) && is_ragged(call); }

bool is_gemv(const Launcher& launcher, const FusedCall& fused) {
  const auto fits = [](const Call& call) {
    return call.is<QuantizedMatmul>() ? has_quantized_gemv(call)
                                      : call.is<Matmul>() && has_float_gemv(call);
  };
  const Call& call = *fused.call;
  if (!fits(call)) return false;
  if (fused.gate != nullptr &&
      !(fits(*fused.gate) && have_one_form(call, *fused.gate) && launcher.group_size(2) == 2)) {
    return false;
  }
  return fused.prologue == nullptr ||
         (is_plain_rms_norm(*fused.prologue) &&
          fused.prologue->out.size() == call.inputs[0].size() &&
          fused.prologue->out.strides().back() == 1 &&
          GemvTiling(launcher, fused).staging != GemvTiling::Staging::none);
}

PlannedLaunch plan_gemv(const Launcher& launcher, const FusedCall& fused) {
  const GemvTiling tiling(launcher, fused);
  // One row needs few enough registers for a unit to hold this many threads.
  constexpr int resident_threads = 1024;
  const bool is_gate_wide = fused.gate != nullptr && is_wide(*fused.gate);
  const Grid grid{tiling.groups(), tiling.threads, is_wide(*fused.call) || is_gate_wide,
                  tiling.rows == 1 ? resident_threads / tiling.threads : 1, tiling.shared_bytes()};
  return {gemv_file, grid, [fused, tiling](KernelBuilder& kernel) {
            const Call& call = *fused.call;
            kernel.define("ROWS", tiling.rows);
            kernel.define("ACROSS", tiling.across);
            kernel.define("MATRICES", tiling.matrices);
            kernel.define("TOGETHER", tiling.together);
            kernel.index("rows", tiling.all_rows);
            kernel.index("columns", tiling.columns);
            kernel.index("row_groups", tiling.row_groups());
            kernel.index("steps", tiling.steps);
            bind_activations(kernel, fused, tiling);
            if (call.is<Matmul>()) {
              bind_float_steps(kernel, call, fused.gate);
            } else {
              bind_quantized_steps(kernel, call, fused.gate,
                                   tiling.staging == GemvTiling::Staging::bytes);
            }
            const std::size_t last = call.out.shape().size() - 1;
            bind_places(kernel, call);
            bind_loops(kernel, "ROW", plan_output_axes(call, 0, last), call.own_inputs());
            bind_loops(kernel, "COLUMN", plan_output_axes(call, last, last + 1), call.own_inputs());
            bind_epilogue(kernel, call, {});
          }};
}

}  // namespace treadle::detail::gpu
