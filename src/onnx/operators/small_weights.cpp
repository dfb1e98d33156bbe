// MatMulNBits and GatherBlockQuantized. Constant weights become a `Quantized` once, as the model
// loads.
#include <array>
#include <bit>
#include <map>

#include "core/quantized_parts.hpp"
#include "io/source.hpp"
#include "onnx/operators/common.hpp"
#include "treadle/detail/quantized_sources.hpp"

namespace treadle::detail::onnx {
namespace {

/// The codes, the scales and the zero points.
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

bool is_table(const Node& node) { return node.is("com.microsoft.GatherBlockQuantized"); }

struct WeightForm {
  Shape shape;
  QuantizeOptions options;
  /// A product's rows are padded to whole groups, and a table's are not.
  std::int64_t codes_in_row;
};

WeightForm form_of(In in, const Tensor& codes) {
  const std::int64_t bits = in.integer("bits", 4);
  if (is_table(in.node())) {
    if (codes.ndim() != 2 || codes.size() == 0) refuse_form("data that is empty, or no matrix");
    const std::int64_t depth = codes.shape()[1] * 8 / bits;
    return {{codes.shape()[0], depth}, {bits, in.count("block_size", 128)}, depth};
  }
  const std::int64_t group_size = in.count("block_size");
  return {{in.count("N"), in.count("K")}, {bits, group_size}, round_up(in.count("K"), group_size)};
}

Quantized small_weight_from(In in, const WeightInputs& inputs) {
  const auto& [codes, scales, zero_points] = inputs;
  const auto [shape, options, codes_in_row] = form_of(in, codes);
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
      shape, options, unpacked_codes("the codes", codes, options.bits, shape[0], codes_in_row),
      as_rows("scales", scales, shape[0], groups), zeros);
}

Tensor small_weight_product(In in) {
  if (in.has(group_indices_input)) refuse_form("g_idx");
  const std::shared_ptr<const Quantized>& packed = in.node().packed_weight;
  return linear(in[0], packed ? *packed : small_weight_from(in, {in[1], in[2], in[3]}), in[5]);
}

Tensor small_weight_rows(In in) {
  const std::shared_ptr<const Quantized>& packed = in.node().packed_weight;
  const Quantized table = packed ? *packed : small_weight_from(in, {in[0], in[2], in[3]});
  const Tensor indices = where(in[1] < 0, in[1] + table.shape()[0], in[1]);
  return converted(embedding(indices, table), table.parts().scales.dtype());
}

/// Packs each weight once, however many nodes use it, and frees what it was made from.
class WeightPacker {
 public:
  WeightPacker(Program& program, std::vector<int> readers)
      : program_(program), frame_(program), readers_(std::move(readers)) {}

  void visit(Node& node) {
    if (node.is_on_host) return;
    if (node.is("Reshape")) return note_reshape(node);
    if (node.op->compute != small_weight_product && !is_table(node)) return;
    const std::array<std::size_t, 3> positions{is_table(node) ? 0U : 1U, 2, 3};
    WeightInputs inputs;
    std::vector<std::int64_t> key;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = node.input(positions[i]);
      const auto view = views_.find(id);
      const auto source =
          static_cast<ValueId>(key.emplace_back(view != views_.end() ? view->second.source : id));
      if (id == no_value) continue;
      if (!program_.is_constant(source)) return;
      inputs[i] = program_.constants[source].either().to(program_.device);
      if (source != id) inputs[i] = reshape(inputs[i], view->second.shape);
    }
    const auto [shape, options, codes_in_row] = form_of({node, frame_}, inputs[0]);
    key.insert(key.end(), {shape[0], shape[1], options.bits, options.group_size, codes_in_row});
    std::shared_ptr<const Quantized>& packed = packed_[key];
    if (!packed) packed = std::make_shared<Quantized>(small_weight_from({node, frame_}, inputs));
    node.packed_weight = packed;
    for (const std::size_t position : positions) {
      if (node.input(position) != no_value) release(std::exchange(node.inputs[position], no_value));
    }
  }

 private:
  struct View {
    ValueId source;
    Shape shape;
  };

  /// Exporters tie an embedding to the last product by reshaping its codes to a matrix.
  void note_reshape(const Node& node) {
    if (!std::ranges::all_of(node.inputs, [&](ValueId id) { return program_.is_constant(id); }))
      return;
    const std::int64_t size = program_.constants[node.inputs[0]].either().size();
    const Tensor& shape = program_.constants[node.inputs[1]].on_host;
    if (!shape.defined() || shape.shape() != Shape{2} || shape.dtype() != int64) return;
    const std::vector<std::int64_t> sizes = shape.to_vector<std::int64_t>();
    if (sizes[0] > 0 && sizes[1] > 0 && size % sizes[0] == 0 && size / sizes[0] == sizes[1]) {
      views_[node.outputs[0]] = {node.inputs[0], {sizes[0], sizes[1]}};
    }
  }

  void release(ValueId id) {
    if (--readers_[id] > 0) return;
    program_.constants[id] = {};
    if (const auto view = views_.find(id); view != views_.end()) release(view->second.source);
  }

  Program& program_;
  Frame frame_;
  std::vector<int> readers_;
  std::map<ValueId, View> views_;
  /// By the values that they were made from, and their form.
  std::map<std::vector<std::int64_t>, std::shared_ptr<const Quantized>> packed_;
};

}  // namespace

void pack_small_weights(const io::Source& file, Program& program) {
  WeightPacker packer(program, count_readers(program));
  for_each_node(program.graph, [&](Node& node) {
    try {
      packer.visit(node);
    } catch (const FormatError& error) {
      file.refuse("node {} ({}): {}", io::quote(node.name), node.op->name, error.what());
    } catch (const ArgumentError& error) {
      file.refuse("node {} ({}): {}", io::quote(node.name), node.op->name, error.what());
    }
  });
  remove_dead_nodes(program.graph, program.constants.size());
}

Operators small_weight_operators() {
  return {{"com.microsoft.MatMulNBits(A, B, scales, zero_points?, g_idx?, bias?) K N bits=4|8 "
           "block_size accuracy_level",
           small_weight_product},
          {"com.microsoft.GatherBlockQuantized(data, indices, scales, zero_points?) bits=4|8 "
           "block_size gather_axis=0 quantize_axis=1|-1",
           small_weight_rows, Trait::grows}};
}

}  // namespace treadle::detail::onnx
