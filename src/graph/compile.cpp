// The bounded cache of one function's traces.
#include "treadle/compile.hpp"

#include <list>

#include "core/fail.hpp"
#include "graph/report.hpp"
#include "graph/trace.hpp"
#include "treadle/activations.hpp"

namespace treadle::detail {

class Traces::Cache {
 public:
  /// The user's function runs with no lock held. Threads that race may each trace it.
  std::shared_ptr<Plan> plan_for(const Invocation& invocation) {
    std::string key = trace_key(invocation);
    std::list<Entry> evicted;
    std::unique_lock lock(mutex_);
    if (bring_to_front(key)) return entries_.front().second;
    lock.unlock();
    const auto plan = std::make_shared<Plan>(invocation);
    lock.lock();
    if (!bring_to_front(key)) entries_.emplace_front(std::move(key), plan);
    if (entries_.size() > most_traces)
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    std::shared_ptr<Plan> kept = entries_.front().second;
    lock.unlock();
    return kept;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<Plan>>;
  static constexpr std::size_t most_traces = 16;

  bool bring_to_front(const std::string& key) {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const Entry& entry) { return entry.first == key; });
    if (found == entries_.end()) return false;
    entries_.splice(entries_.begin(), entries_, found);
    return true;
  }

  std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> entries_;
};

namespace {

void refuse_while_tracing(std::string_view op) {
  if (active_tracer() != nullptr)
    fail<ArgumentError>("{}: cannot be called while a function is being traced", op);
}

}  // namespace

Traces::Traces() : cache_(std::make_shared<Cache>()) {}

Returned Traces::call(const Invocation& invocation) const {
  // Inside another trace, the function simply becomes part of that one.
  if (active_tracer() == nullptr) {
    const std::shared_ptr<Plan> plan = cache_->plan_for(invocation);
    if (plan->suits(invocation.arguments)) return plan->run(invocation.arguments);
  }
  Returned returned = invocation.function(invocation.arguments);
  for (Tensor& result : returned.tensors) result = identity(result);
  return returned;
}

std::string Traces::plan(const Invocation& invocation) const {
  refuse_while_tracing("plan");
  return cache_->plan_for(invocation)->describe();
}

void Traces::profile(const Invocation& invocation, const std::filesystem::path& path) const {
  refuse_while_tracing("profile");
  const std::shared_ptr<Plan> plan = cache_->plan_for(invocation);
  if (!plan->suits(invocation.arguments)) {
    fail<ArgumentError>(
        "profile: the function writes a tensor that overlaps another, so this call would run "
        "eagerly");
  }
  save_profile(*plan, invocation.arguments, path);
}

}  // namespace treadle::detail
