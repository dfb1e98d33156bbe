#include "graph/trace_cache.hpp"

namespace treadle::detail {
namespace {

constexpr std::size_t most_traces = 16;
/// After this many traces that bring no replay, the function runs eagerly for a while.
constexpr int most_wasted_traces = 8;

/// The eager calls between two tries. It doubles, so tracing takes an ever smaller share of the
/// time, while a function that settles down is compiled within about as many calls as it has had.
int pause_after(int tries) { return 4 << std::min(tries, 8); }

}  // namespace

Lookup TraceCache::find(const Invocation& invocation) {
  Lookup lookup{trace_key(invocation)};
  std::vector<std::shared_ptr<Entry>> candidates;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& entry : entries_) {
      if (entry->key == lookup.key) candidates.push_back(entry);
    }
  }
  for (const auto& entry : candidates) {
    if (entry->plan ? entry->plan->is_stale() : entry->needs.have_changed()) {
      remove(entry);
      continue;
    }
    const Effect* effect = entry->plan ? entry->plan->changed_effect() : nullptr;
    std::string changed = effect != nullptr ? std::string(effect->variable())
                                            : invocation.caller->changed_state(entry->note);
    if (effect == nullptr && changed.empty()) {
      if (entry->plan || !lookup.entry) lookup.entry = entry;
      if (entry->plan) break;
    } else if (lookup.changed.empty()) {
      lookup.changed = std::move(changed);
    }
  }
  if (lookup.entry) {
    const std::scoped_lock lock(mutex_);
    const auto used = std::ranges::find(entries_, lookup.entry);
    if (used != entries_.end()) entries_.splice(entries_.begin(), entries_, used);
  }
  return lookup;
}

std::string TraceCache::reason_to_wait(const Lookup& lookup, bool counts) {
  if (const auto& entry = lookup.entry; entry && entry->eager_calls_left > 0) {
    if (counts && entry->obstacle != leaves_tape) --entry->eager_calls_left;
    return entry->obstacle;
  }
  const std::scoped_lock lock(mutex_);
  if (pause_ == 0) return {};
  if (counts) --pause_;
  return reason_for_pause_;
}

void TraceCache::make_room(Lookup& lookup, const Invocation& invocation) {
  std::unique_lock lock(mutex_);
  const Entries entries = entries_;
  lock.unlock();
  Caller& caller = *invocation.caller;
  for (const auto& entry : entries) {
    if (caller.is_obsolete(entry->note)) {
      remove(entry);
    } else if (entry->plan && entry->key != lookup.key && entry->settings == invocation.settings &&
               !lookup.changed.empty() && entry->plan->changed_effect() == nullptr &&
               caller.changed_state(entry->note).empty()) {
      lookup.changed.clear();
    }
  }
}

std::shared_ptr<Entry> TraceCache::add(const Lookup& lookup, const Invocation& invocation,
                                       const Trace& trace, std::any note) {
  const std::shared_ptr<Entry> entry = std::make_shared<Entry>();
  entry->key = lookup.key;
  entry->settings = invocation.settings;
  entry->note = std::move(note);
  entry->obstacle = trace.obstacle();
  if (!lookup.changed.empty()) entry->cause = "can reach " + lookup.changed + ", which has changed";
  if (entry->obstacle.empty()) {
    entry->plan = std::make_unique<Plan>(trace);
    if (!entry->cause.empty()) count_wasted_trace(entry->cause);
  } else if (entry->obstacle == leaves_tape) {
    entry->needs = GradientNeeds(trace);
    entry->eager_calls_left = 1;
  } else {
    // The first time, it may only have filled a cache.
    entry->failures = lookup.entry ? lookup.entry->failures + 1 : 1;
    entry->eager_calls_left = entry->failures > 1 ? pause_after(entry->failures - 2) : 0;
    count_wasted_trace(entry->obstacle);
  }

  if (lookup.entry) remove(lookup.entry);
  Entries evicted;
  const std::scoped_lock lock(mutex_);
  entries_.push_front(entry);
  if (entries_.size() > most_traces)
    evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  return entry;
}

void TraceCache::remove(const std::shared_ptr<Entry>& entry) {
  const std::scoped_lock lock(mutex_);
  entries_.remove(entry);
}

void TraceCache::count_wasted_trace(const std::string& reason) {
  const int excess = ++wasted_traces_ - most_wasted_traces;
  if (excess < 0) return;
  const std::scoped_lock lock(mutex_);
  reason_for_pause_ = reason;
  pause_ = pause_after(excess);
}

}  // namespace treadle::detail
