// MatMulNBits. Constant weights become a `Quantized` once, as the model loads.
#include <array>
#include <bit>

#include "io/source.hpp"
#include "onnx/operators/common.hpp"
#include "treadle/detail/quantized_sources.hpp"

namespace treadle::detail::onnx {
namespace {

/// The codes, the scales and the zero points, which are the inputs from 1 on.
using WeightInputs = std::array<Tensor, 3>;
constexpr std::size_t group_indices_input = 4;

Tensor as_rows(std::string_view what, const Tensor& x, std::int64_t rows, std::int64_t length) {
  if (x.size() != rows * length) {
    fail<FormatError>("{} must have {} rows of {} elements, got shape {}", what, rows, length,
                      x.shape());
  }
  return reshape(x, {rows, length});
}

/// The first `count` codes of each row. The low nibble of a byte comes first.
Tensor unpacked_codes(std::string_view what, const Tensor& bytes, std::int64_t bits,
                      std::int64_t rows, std::int64_t count) {
  if (bytes.dtype() != uint8) fail<FormatError>("{} must be uint8, got {}", what, bytes.dtype());
  Tensor packed = as_rows(what, bytes, rows, ceil_div(count * bits, 8));
  if (bits == 8) return packed;
  const Tensor pairs = stack({packed & 15, packed >> 4}, {.axis = -1});
  return along(reshape(pairs, {rows, -1}), 1, Slice{0, count});
}

Quantized small_weight_from(In in, const WeightInputs& inputs) {
  const auto& [codes, scales, zero_points] = inputs;
  const Shape shape{in.count("N"), in.count("K")};
  const QuantizeOptions options{in.integer("bits", 4), in.count("block_size")};
  if (options.group_size < 16 ||
      !std::has_single_bit(static_cast<std::uint64_t>(options.group_size))) {
    fail<FormatError>("block_size must be a power of two from 16 on, got {}", options.group_size);
  }
  if (!is_float(scales.dtype()) || scales.dtype() == float64) {
    fail<FormatError>("scales must be float32, float16 or bfloat16, got {}", scales.dtype());
  }
  const std::int64_t groups = ceil_div(shape[1], options.group_size);
  Tensor zeros;
  if (zero_points.defined()) {
    zeros = zero_points.dtype() == scales.dtype()
                ? as_rows("zero_points", zero_points, shape[0], groups)
                : unpacked_codes("zero_points", zero_points, options.bits, shape[0], groups);
  }
  return quantized_from_codes(
      shape, options,
      unpacked_codes("B", codes, options.bits, shape[0], groups * options.group_size),
      as_rows("scales", scales, shape[0], groups), zeros);
}

Tensor small_weight_product(In in) {
  if (in.has(group_indices_input)) refuse_form("g_idx");
  const std::shared_ptr<const Quantized>& packed = in.node().packed_weight;
  return linear(in[0], packed ? *packed : small_weight_from(in, {in[1], in[2], in[3]}), in[5]);
}

/// Empty unless all are constants.
std::optional<WeightInputs> constant_weight_inputs(const Node& node, const Program& program) {
  WeightInputs inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ValueId id = node.input(i + 1);
    if (id == no_value) continue;
    if (!program.is_constant(id)) return std::nullopt;
    inputs[i] = program.constants[id].either().to(program.device);
  }
  return inputs;
}

}  // namespace

void pack_small_weights(const io::Source& file, Program& program) {
  std::vector<int> readers(program.constants.size());
  for (const ValueId id : program.graph.outputs) ++readers[id];
  for (const Node& node : program.graph.nodes) {
    for_each_read(node, [&](ValueId id) { ++readers[id]; });
  }
  Frame frame(program);
  for_each_node(program.graph, [&](Node& node) {
    if (node.op->compute != small_weight_product || node.is_on_host) return;
    const std::optional<WeightInputs> inputs = constant_weight_inputs(node, program);
    if (!inputs) return;
    try {
      node.packed_weight = std::make_shared<Quantized>(small_weight_from({node, frame}, *inputs));
    } catch (const FormatError& error) {
      file.refuse("node {} ({}): {}", io::quote(node.name), node.op->name, error.what());
    } catch (const ArgumentError& error) {
      file.refuse("node {} ({}): {}", io::quote(node.name), node.op->name, error.what());
    }
    for (std::size_t i = 1; i < std::min(node.inputs.size(), group_indices_input); ++i) {
      const ValueId id = std::exchange(node.inputs[i], no_value);
      if (id != no_value && --readers[id] == 0) program.constants[id] = {};
    }
  });
}

Operators small_weight_operators() {
  return {
      {"com.microsoft.MatMulNBits(A, B, scales, zero_points?, g_idx?, bias?) K N bits=4|8 "
       "block_size accuracy_level",
       small_weight_product}};
}

}  // namespace treadle::detail::onnx
