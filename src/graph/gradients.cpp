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

std::uint64_t GradientNeeds::count_switches() const {
  std::uint64_t count = 0;
  for (const auto& storage : storages_) count += storage->gradient_switches();
  return count;
}

std::vector<std::unique_lock<ForkSafeMutex>> lock_all(Effects effects) {
  std::vector<std::unique_lock<ForkSafeMutex>> locks;
  locks.reserve(effects.size());
  for (const auto& effect : effects) {
    if (ForkSafeMutex* mutex = effect->mutex()) locks.emplace_back(*mutex);
  }
  return locks;
}

void apply_all(Effects effects, std::span<const Effect* const> takers,
               std::span<const Tensor> results) {
  std::size_t taken = 0;
  for (const auto& effect : effects) {
    const bool takes = taken < takers.size() && takers[taken] == effect.get();
    effect->apply(takes ? results[taken++] : Tensor());
  }
}

bool awaits_backward(std::span<const Tensor> results) {
  // An argument or a captured tensor is handed back with the history that it has.
  std::vector<Tensor> recorded;
  for (const Tensor& result : results) {
    if (history_of(result) != nullptr && active_tracer()->has_made(result))
      recorded.push_back(result);
  }
  return !recorded.empty() && history_of(recorded[0])->any_awaits_backward(recorded);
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
  rest.caller = invocation.caller;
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
