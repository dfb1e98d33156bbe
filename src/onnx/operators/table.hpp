// The table of operators. A row is a signature and a function, and each family has a file of rows.
//
//   "Pad(data, #pads?, #constant_value?, #axes?) mode=constant|reflect|edge|wrap pads value"
//
// In the brackets are the inputs. `#` marks one that is read on the host, `~` one of which only the
// shape and type are used, `?` an optional one, and `...` one that repeats. `->3` allows that many
// outputs, and `->any` any number. `>=9` is the first opset that the row serves. Then come the
// attributes, with the values that are implemented if not all are, or `=type` or `=graph`. A node
// that has anything else is refused at load.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::detail::onnx {

class Arguments;

enum class Use : std::uint8_t { elements, host, layout };

struct InputRule {
  std::string_view name;
  Use use = Use::elements;
  bool is_optional = false;
};

struct AttributeRule {
  std::string_view name;
  /// Empty if any value will do.
  std::vector<std::string_view> choices;

  bool is_type() const { return !choices.empty() && choices[0] == "type"; }
  bool is_graph() const { return !choices.empty() && choices[0] == "graph"; }
};

enum class Trait : std::uint8_t {
  none,
  /// It can make a large tensor from small ones.
  grows,
  /// Its result differs from call to call.
  random,
  /// It waits for the device, to learn its result's size or what to do next.
  waits,
};

struct Operator {
  Operator(std::string_view signature, Tensor (*function)(const Arguments&),
           Trait trait = Trait::none);
  Operator(std::string_view signature, std::vector<Tensor> (*function)(const Arguments&),
           Trait trait = Trait::none);

  /// Past the end, it is the last one.
  const InputRule& input(std::size_t position) const {
    return inputs[std::min(position, inputs.size() - 1)];
  }
  std::optional<std::size_t> find_input(std::string_view input_name) const;
  const AttributeRule* find_attribute(std::string_view attribute_name) const;

  /// After its domain and a dot, unless it is a standard one.
  std::string_view name;
  std::vector<InputRule> inputs;
  bool is_variadic = false;
  std::size_t most_outputs = 1;
  std::int64_t first_opset = 1;
  std::vector<AttributeRule> attributes;
  Trait trait;
  // It has one of these two.
  Tensor (*compute)(const Arguments&) = nullptr;
  std::vector<Tensor> (*compute_all)(const Arguments&) = nullptr;

 private:
  void parse(std::string_view signature);
};

using Operators = std::vector<Operator>;

Operators attention_operators();
Operators control_operators();
Operators creation_operators();
Operators decoder_operators();
Operators elementwise_operators();
Operators image_operators();
Operators indexing_operators();
Operators layer_operators();
Operators layout_operators();
Operators quantized_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators signal_operators();
Operators small_weight_operators();
Operators window_operators();

/// Null if there is none. Names that start with '*' are the recognised patterns', which no file
/// can use.
const Operator* find_operator(std::string_view name);

}  // namespace treadle::detail::onnx
