// The bounded cache of one function's traces.
#include "treadle/compile.hpp"

#include <list>

#include "core/fail.hpp"
#include "graph/report.hpp"
#include "graph/trace.hpp"
#include "runtime/history.hpp"
#include "treadle/activations.hpp"

namespace treadle::detail {

class Traces::Cache {
 public:
  /// The user's function runs with no lock held. Threads that race may each trace it.
  std::shared_ptr<Plan> plan_for(const Invocation& invocation) {
    std::string key = trace_key(invocation);
    key += is_recording() ? '+' : '-';
    std::list<Entry> evicted;
    std::unique_lock lock(mutex_);
    if (bring_to_front(key, evicted)) return entries_.front().second;
    lock.unlock();
    const auto plan = std::make_shared<Plan>(invocation);
    lock.lock();
    if (!bring_to_front(key, evicted)) entries_.emplace_front(std::move(key), plan);
    if (entries_.size() > most_traces)
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    std::shared_ptr<Plan> kept = entries_.front().second;
    lock.unlock();
    return kept;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<Plan>>;
  static constexpr std::size_t most_traces = 16;

  bool bring_to_front(const std::string& key, std::list<Entry>& evicted) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (entry->first != key) continue;
      const GradientState& gradients = entry->second->gradients();
      if (gradients.is_stale()) {
        evicted.splice(evicted.end(), entries_, entry);
      } else if (gradients.holds()) {
        entries_.splice(entries_.begin(), entries_, entry);
        return true;
      }
    }
    return false;
  }

  std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> entries_;
};

namespace {

constexpr std::string_view eager_for_gradients =
    "gradients flow through the function to a backward outside it, so this call runs eagerly; call "
    "backward inside it, or call it under no_grad";

void refuse_while_tracing(std::string_view op) {
  if (active_tracer() != nullptr)
    fail<ArgumentError>("{}: cannot be called while a function is being traced", op);
}

}  // namespace

Traces::Traces() : cache_(std::make_shared<Cache>()) {}

Returned Traces::call(const Invocation& invocation) const {
  // Inside another trace, the function simply becomes part of that one.
  if (active_tracer() == nullptr && !continues_tape(invocation)) {
    const std::optional<Invocation> bound = with_leaves_captured(invocation);
    const Invocation& traced = bound ? *bound : invocation;
    const std::shared_ptr<Plan> plan = cache_->plan_for(traced);
    if (plan->suits(traced.arguments)) return plan->run(traced.arguments);
  }
  Returned returned = invocation.function(invocation.arguments);
  for (Tensor& result : returned.tensors) result = identity(result);
  return returned;
}

std::string Traces::plan(const Invocation& invocation) const {
  refuse_while_tracing("plan");
  if (!continues_tape(invocation)) {
    const auto plan = cache_->plan_for(with_leaves_captured(invocation).value_or(invocation));
    if (!plan->gradients().needs_eager_calls()) return plan->describe();
  }
  return fmt::format("{}\n", eager_for_gradients);
}

void Traces::profile(const Invocation& invocation, const std::filesystem::path& path) const {
  refuse_while_tracing("profile");
  const Invocation traced = with_leaves_captured(invocation).value_or(invocation);
  const std::shared_ptr<Plan> plan = continues_tape(traced) ? nullptr : cache_->plan_for(traced);
  if (!plan || plan->gradients().needs_eager_calls()) {
    fail<ArgumentError>("profile: {}", eager_for_gradients);
  }
  if (!plan->suits(traced.arguments)) {
    fail<ArgumentError>(
        "profile: the function writes a tensor that overlaps another, so this call would run "
        "eagerly");
  }
  save_profile(*plan, traced.arguments, path);
}

}  // namespace treadle::detail
