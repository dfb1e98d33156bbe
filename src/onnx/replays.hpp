// The traces of one run, and the choice of the shapes that are worth one.
#pragma once

#include <cstddef>
#include <list>
#include <unordered_map>

#include "platform/fork_safe_mutex.hpp"
#include "treadle/compile.hpp"

namespace treadle::detail::onnx {

/// A trace costs several eager calls, so only shapes that recur get one. Once all places are taken,
/// a shape must be far more frequent than the one that it would push out.
class Replays {
 public:
  /// Nothing if the caller is to run the nodes itself.
  std::optional<Returned> call(const Invocation& invocation);

 private:
  bool deserves_trace(std::size_t key);

  Traces traces_;
  ForkSafeMutex mutex_;
  /// How often each key has come lately.
  std::unordered_map<std::size_t, int> counts_;
  int calls_since_halving_ = 0;
  /// The keys that have a trace, the latest first.
  std::list<std::size_t> traced_;
};

}  // namespace treadle::detail::onnx
