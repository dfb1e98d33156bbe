// The traces of one run, and the choice of the shapes that are worth one.
#pragma once

#include <cstddef>
#include <list>
#include <unordered_map>

#include "graph/trace_cache.hpp"

namespace treadle::detail::onnx {

/// A trace costs several eager calls, so only shapes that recur get one. Once all places are taken,
/// a shape must be far more frequent than the one that it would push out.
class Replays {
 public:
  /// A model's runs have one workspace, so a weight that several use is packed once.
  explicit Replays(std::shared_ptr<Workspace> workspace)
      : traces_(new TraceCache(std::move(workspace))) {}

  /// Nothing if the caller is to run the nodes itself.
  std::optional<Returned> call(const Invocation& invocation);

 private:
  bool deserves_trace(std::size_t key);

  /// A forked child runs eagerly, if another thread was in it.
  std::unique_ptr<TraceCache, DeleteUnlessAbandoned> traces_;
  ForkSafeMutex mutex_;
  /// How often each key has come lately.
  std::unordered_map<std::size_t, int> counts_;
  int calls_since_halving_ = 0;
  /// The keys that have a trace, the latest first.
  std::list<std::size_t> traced_;
};

}  // namespace treadle::detail::onnx
