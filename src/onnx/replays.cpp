#include "onnx/replays.hpp"

#include <algorithm>

#include "graph/trace.hpp"

namespace treadle::detail::onnx {
namespace {

constexpr int calls_before_trace = 3;
/// As many as a compiled function keeps.
constexpr std::size_t most_traced_shapes = 16;
/// Halving the counts forgets old shapes, and bounds the table.
constexpr int calls_between_halvings = 256;
/// More than chance gives one of many shapes that are equally frequent.
constexpr int lead_to_replace = 8;

}  // namespace

std::optional<Returned> Replays::call(const Invocation& invocation) {
  if (!deserves_trace(std::hash<std::string>()(trace_key(invocation)))) return std::nullopt;
  return call_compiled(*traces_, invocation);
}

bool Replays::deserves_trace(std::size_t key) {
  const std::scoped_lock lock(mutex_);
  if (mutex_.was_abandoned() || traces_->was_abandoned()) return false;
  if (++calls_since_halving_ == calls_between_halvings) {
    calls_since_halving_ = 0;
    for (auto& entry : counts_) entry.second /= 2;
    std::erase_if(counts_, [](const auto& entry) { return entry.second == 0; });
  }
  const int count = ++counts_[key];
  if (const auto known = std::ranges::find(traced_, key); known != traced_.end()) {
    traced_.splice(traced_.begin(), traced_, known);
    return true;
  }
  if (count < calls_before_trace) return false;
  if (traced_.size() == most_traced_shapes) {
    if (count < 2 * counts_[traced_.back()] + lead_to_replace) return false;
    traced_.pop_back();
  }
  traced_.push_front(key);
  return true;
}

}  // namespace treadle::detail::onnx
