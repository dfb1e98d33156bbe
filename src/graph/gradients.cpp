#include "graph/gradients.hpp"

#include "core/fail.hpp"
#include "runtime/history.hpp"

namespace treadle::detail {
namespace {

/// Also for a view of one.
std::uint64_t leaf_id_of(const Tensor& tensor) {
  const History* history = history_of(tensor);
  return history != nullptr ? history->leaf_id() : 0;
}

}  // namespace

GradientState::GradientState(Trace& trace) {
  for (std::vector<Tensor>* tensors : {&trace.graph.arguments, &trace.graph.results}) {
    for (Tensor& tensor : *tensors) {
      const History* history = history_of(tensor);
      needs_eager_calls_ = needs_eager_calls_ || (history != nullptr && history->awaits_backward());
      tensor = tensor.detach();
    }
  }
  for (auto& entry : trace.effects) effects_.push_back(std::move(entry.second));
  StorageSet seen;
  for (const Tensor& tensor : trace.captured) {
    if (seen.insert(&storage_of(tensor)).second) captured_.push_back(tensor.impl().storage);
  }
  switches_ = count_switches();
}

std::uint64_t GradientState::count_switches() const {
  std::uint64_t count = 0;
  for (const auto& storage : captured_) count += storage->gradient_switches();
  return count;
}

bool GradientState::holds() const {
  return std::all_of(effects_.begin(), effects_.end(),
                     [](const auto& effect) { return effect->holds(); });
}

void GradientState::apply() const {
  for (const auto& effect : effects_) effect->apply();
}

bool continues_tape(const Invocation& invocation) {
  const auto has_tape = [](const Tensor& x) { return x.requires_grad() && leaf_id_of(x) == 0; };
  return std::any_of(invocation.arguments.begin(), invocation.arguments.end(), has_tape) &&
         is_recording();
}

std::optional<Invocation> with_leaves_captured(const Invocation& invocation) {
  const std::vector<Tensor>& arguments = invocation.arguments;
  if (std::none_of(arguments.begin(), arguments.end(), leaf_id_of)) return std::nullopt;
  Invocation rest;
  std::vector<std::int64_t> leaves;
  for (const Tensor& argument : arguments) {
    const TensorImpl& impl = argument.impl();
    leaves.push_back(static_cast<std::int64_t>(leaf_id_of(argument)));
    if (leaves.back() == 0) {
      rest.arguments.push_back(argument);
      continue;
    }
    leaves.insert(leaves.end(), {impl.base.defined() ? 1 : 0, impl.offset, argument.ndim()});
    leaves.insert(leaves.end(), impl.shape.begin(), impl.shape.end());
    leaves.insert(leaves.end(), impl.strides.begin(), impl.strides.end());
  }
  rest.settings = fmt::format("{} with {} ", invocation.settings, arguments.size());
  rest.settings.append(reinterpret_cast<const char*>(leaves.data()),
                       leaves.size() * sizeof leaves[0]);
  rest.function = [&invocation](const std::vector<Tensor>& traced) {
    std::vector<Tensor> all = invocation.arguments;
    auto next = traced.begin();
    for (Tensor& argument : all) {
      if (leaf_id_of(argument) == 0) argument = *next++;
    }
    return invocation.function(all);
  };
  return rest;
}

}  // namespace treadle::detail
