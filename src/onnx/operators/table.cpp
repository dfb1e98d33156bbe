#include "onnx/operators/table.hpp"

#include <algorithm>
#include <map>

namespace treadle::detail::onnx {
namespace {

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of(separators), text.size());
    if (length > 0) words.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return words;
}

using OperatorTable = std::map<std::string_view, Operator>;

OperatorTable all_operators() {
  OperatorTable table;
  for (const auto family :
       {attention_operators, control_operators, creation_operators, decoder_operators,
        elementwise_operators, image_operators, indexing_operators, layer_operators,
        layout_operators, quantized_operators, recurrent_operators, reduction_operators,
        resize_operators, signal_operators, small_weight_operators, window_operators}) {
    for (const Operator& op : family()) table.emplace(op.name, op);
  }
  return table;
}

}  // namespace

Operator::Operator(std::string_view signature, Tensor (*function)(const Arguments&), Trait trait)
    : trait(trait), compute(function) {
  parse(signature);
}

Operator::Operator(std::string_view signature, std::vector<Tensor> (*function)(const Arguments&),
                   Trait trait)
    : trait(trait), compute_all(function) {
  parse(signature);
}

void Operator::parse(std::string_view signature) {
  const std::size_t open = signature.find('(');
  const std::size_t close = signature.find(')');
  name = signature.substr(0, open);
  for (const std::string_view word : words_of(signature.substr(open, close - open), "(, ")) {
    InputRule& rule = inputs.emplace_back();
    rule.name = words_of(word, "#~?.")[0];
    if (word.starts_with('#')) rule.use = Use::host;
    if (word.starts_with('~')) rule.use = Use::layout;
    rule.is_optional = word.find('?') != std::string_view::npos;
    is_variadic = word.ends_with("...");
  }
  for (const std::string_view word : words_of(signature.substr(close + 1), " ")) {
    if (word.starts_with("->")) {
      most_outputs = word == "->any" ? SIZE_MAX : word[2] - '0';
    } else if (word.starts_with(">=")) {
      first_opset = std::stoi(std::string(word.substr(2)));
    } else {
      const std::vector<std::string_view> parts = words_of(word, "=|");
      attributes.push_back({parts[0], {parts.begin() + 1, parts.end()}});
    }
  }
}

std::optional<std::size_t> Operator::find_input(std::string_view input_name) const {
  const auto found = std::ranges::find(inputs, input_name, &InputRule::name);
  return found != inputs.end() ? std::optional<std::size_t>(found - inputs.begin()) : std::nullopt;
}

const AttributeRule* Operator::find_attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &AttributeRule::name);
  return found != attributes.end() ? &*found : nullptr;
}

const Operator* find_operator(std::string_view name) {
  // Never destroyed, since a model may outlive `main`.
  static const OperatorTable& table = *new OperatorTable(all_operators());
  const auto found = table.find(name);
  return found != table.end() ? &found->second : nullptr;
}

}  // namespace treadle::detail::onnx
