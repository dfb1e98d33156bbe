// The bounded cache of one function's traces, and the choice between replaying, tracing and running
// eagerly.
#pragma once

#include <list>

#include "graph/replay/plan.hpp"

namespace treadle::detail {

/// What one trace found.
struct Entry {
  std::string key;
  std::string settings;
  std::any note;
  /// Why an earlier trace of such a call did not serve, or nothing.
  std::string cause;
  /// Null if the function ran eagerly, for which the other members are.
  std::unique_ptr<Plan> plan{};

  std::string obstacle{};
  GradientNeeds needs{};
  /// The traces in a row that ended so.
  int failures = 0;
  /// Until it is traced again.
  std::atomic<int> eager_calls_left = 0;
};

/// What the cache has for a call.
struct Lookup {
  std::string key;
  /// Its assumptions hold. Null if there is none.
  std::shared_ptr<Entry> entry{};
  /// A variable that has changed since such a call was traced.
  std::string changed{};
};

class TraceCache {
 public:
  /// Functions that share a workspace share their constants and scratch, and take turns.
  explicit TraceCache(std::shared_ptr<Workspace> shared = std::make_shared<Workspace>())
      : workspace(*shared), owned_workspace_(std::move(shared)) {}

  Lookup find(const Invocation& invocation);

  /// Why a call that has no plan should run eagerly and not be traced, or nothing. With `counts`,
  /// that brings the next trace nearer.
  std::string reason_to_wait(const Lookup& lookup, bool counts);

  /// Lets go of the traces that can never be replayed, and forgets a change that an earlier trace
  /// has already met. To be called before tracing.
  void make_room(Lookup& lookup, const Invocation& invocation);
  /// Compiles a finished trace, or notes why that cannot be done.
  std::shared_ptr<Entry> add(const Lookup& lookup, const Invocation& invocation, const Trace& trace,
                             std::any note);
  void count_replay() { wasted_traces_.store(0, std::memory_order_relaxed); }

  /// A thread was in here when the process was forked.
  bool was_abandoned() { return mutex_.was_abandoned() || workspace.mutex.was_abandoned(); }

  Workspace& workspace;

 private:
  using Entries = std::list<std::shared_ptr<Entry>>;

  void remove(const std::shared_ptr<Entry>& entry);
  void count_wasted_trace(const std::string& reason);

  std::shared_ptr<Workspace> owned_workspace_;
  /// The user's code never runs under it. Threads that race may each trace the function.
  ForkSafeMutex mutex_;
  /// The most recently used first.
  Entries entries_;
  /// Those since the last replay that were due to the function's state.
  std::atomic<int> wasted_traces_ = 0;
  int pause_ = 0;
  std::string reason_for_pause_;
};

/// A forked child must not free a cache that another thread was in.
struct DeleteUnlessAbandoned {
  void operator()(TraceCache* cache) const {
    if (!cache->was_abandoned()) delete cache;
  }
};

/// As `Traces::call`.
std::optional<Returned> call_compiled(TraceCache& cache, const Invocation& given);

}  // namespace treadle::detail
