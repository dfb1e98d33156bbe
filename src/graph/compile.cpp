#include "treadle/compile.hpp"

#include "core/fail.hpp"
#include "graph/replay/report.hpp"
#include "graph/trace_cache.hpp"

namespace treadle::detail {

/// A forked child starts afresh if another thread was using the cache, and never touches that one.
class Traces::Shared {
 public:
  Shared() = default;
  ~Shared() { DeleteUnlessAbandoned()(cache_); }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;

  TraceCache& cache() {
    if (TraceCache* old = cache_; old->was_abandoned()) {
      auto fresh = std::make_unique<TraceCache>();
      if (cache_.compare_exchange_strong(old, fresh.get())) return *fresh.release();
    }
    return *cache_;
  }

 private:
  // With a bare `new` here, GCC 12 leaks the cache if making its workspace throws.
  std::atomic<TraceCache*> cache_ =
      std::make_unique<TraceCache>(std::make_shared<Workspace>()).release();
};

namespace {

constexpr std::string_view writes_overlap =
    "writes a tensor that overlaps another argument or captured tensor";

std::nullopt_t eager_call() {
  ++eager_call_count;
  return std::nullopt;
}

void report_miss(const Invocation& invocation, const std::string& reason) {
  if (!reason.empty() && reason != leaves_tape) invocation.caller->report_miss(reason);
}

Returned trace_and_call(TraceCache& cache, Lookup& lookup, const Invocation& invocation) {
  cache.make_room(lookup, invocation);
  invocation.caller->prepare_to_wait();
  ++trace_count;
  Trace trace(true);
  Returned returned = trace.run(invocation);
  const std::shared_ptr<Entry> entry = cache.add(lookup, invocation, trace, returned.note);
  // One failure may only have filled a cache.
  if (entry->failures != 1) report_miss(invocation, entry->plan ? entry->cause : entry->obstacle);
  if (entry->plan) {
    auto outcome = entry->plan->run(invocation.arguments, cache.workspace);
    if (auto* tensors = std::get_if<std::vector<Tensor>>(&outcome)) {
      return {std::move(*tensors), std::move(returned.note)};
    }
    // The body has had its one run.
    returned.tensors = trace.run_eagerly();
  }
  eager_call();
  return returned;
}

/// What a call would replay, found with none of the function's work done.
struct Prospect {
  std::shared_ptr<Entry> entry{};
  /// If it would not, why.
  std::string obstacle{};
};

Prospect prospect_of(std::string_view op, TraceCache& cache, const Invocation& invocation) {
  if (active_tracer() != nullptr) {
    fail<ArgumentError>("{}: cannot be called while a function is being traced", op);
  }
  if (continues_tape(invocation)) return {nullptr, std::string(leaves_tape)};
  Lookup lookup = cache.find(invocation);
  if (!lookup.entry || !lookup.entry->plan) {
    if (std::string reason = cache.reason_to_wait(lookup, false); !reason.empty()) {
      return {nullptr, std::move(reason)};
    }
    cache.make_room(lookup, invocation);
    invocation.caller->prepare_to_wait();
    ++trace_count;
    Trace trace(false);
    std::any note = trace.run(invocation).note;
    if (!trace.obstacle().empty()) return {nullptr, trace.obstacle()};
    lookup.entry = cache.add(lookup, invocation, trace, std::move(note));
  }
  invocation.caller->prepare_to_wait();
  if (lookup.entry->plan->has_overlap(invocation.arguments)) {
    return {nullptr, std::string(writes_overlap)};
  }
  return {lookup.entry};
}

}  // namespace

Caller& Caller::without_state() {
  static Caller& caller = *new Caller;  // calls may come during exit
  return caller;
}

Traces::Traces() : shared_(std::make_shared<Shared>()) {}

std::optional<Returned> Traces::call(const Invocation& given) const {
  return call_compiled(shared_->cache(), given);
}

std::optional<Returned> call_compiled(TraceCache& cache, const Invocation& given) {
  // Inside another trace, the function simply becomes part of that one.
  if (active_tracer() != nullptr) return std::nullopt;
  if (continues_tape(given)) return eager_call();
  const std::optional<Invocation> bound = with_leaves_captured(given);
  const Invocation& invocation = bound ? *bound : given;
  while (true) {
    Lookup lookup = cache.find(invocation);
    if (!lookup.entry || !lookup.entry->plan) {
      const std::string reason = cache.reason_to_wait(lookup, true);
      if (reason.empty()) return trace_and_call(cache, lookup, invocation);
      report_miss(invocation, reason);
      return eager_call();
    }
    invocation.caller->prepare_to_wait();
    auto outcome = lookup.entry->plan->run(invocation.arguments, cache.workspace);
    if (auto* tensors = std::get_if<std::vector<Tensor>>(&outcome)) {
      cache.count_replay();
      return Returned{std::move(*tensors), lookup.entry->note};
    }
    if (std::get<Plan::Refusal>(outcome) != Plan::Refusal::outdated) return eager_call();
  }
}

std::string Traces::plan(const Invocation& invocation) const {
  const auto [entry, obstacle] =
      prospect_of("plan", shared_->cache(), with_leaves_captured(invocation).value_or(invocation));
  if (!entry) return fmt::format("this call runs eagerly, since the function {}\n", obstacle);
  if (entry->cause.empty()) return entry->plan->describe();
  return fmt::format("traced again, since the function {}\n{}", entry->cause,
                     entry->plan->describe());
}

void Traces::profile(const Invocation& given, const std::filesystem::path& path) const {
  const Invocation invocation = with_leaves_captured(given).value_or(given);
  TraceCache& cache = shared_->cache();
  const auto [entry, obstacle] = prospect_of("profile", cache, invocation);
  if (!entry) {
    fail<ArgumentError>("profile: this call runs eagerly, since the function {}", obstacle);
  }
  save_profile(*entry->plan, invocation.arguments, cache.workspace, path);
}

}  // namespace treadle::detail
