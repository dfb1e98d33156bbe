// What a trace must know about gradients. The tape itself needs nothing here: forward and backward
// calls are traced alike.
#pragma once

#include <optional>

#include "graph/trace.hpp"

namespace treadle::detail {

/// What a trace assumed about gradients, and what it did to them besides writing memory.
class GradientState {
 public:
  GradientState() = default;
  /// Takes the effects of a trace that has run, and is still active.
  explicit GradientState(Trace& trace);

  /// The function leaves a tape for its caller's `backward`, which a replay could not.
  bool needs_eager_calls() const { return needs_eager_calls_; }
  /// A captured tensor has since come to need gradients, or ceased to.
  bool is_stale() const { return count_switches() != switches_; }
  bool holds() const;
  void apply() const;

 private:
  std::uint64_t count_switches() const;

  bool needs_eager_calls_ = false;
  std::vector<std::unique_ptr<Effect>> effects_;
  std::vector<std::shared_ptr<Storage>> captured_;
  std::uint64_t switches_ = 0;
};

/// Whether an argument carries a tape that the function would add to.
bool continues_tape(const Invocation& invocation);

/// A leaf is known by more than its layout, so it is captured and not passed. Nothing if no
/// argument is one. The result refers to `invocation`.
std::optional<Invocation> with_leaves_captured(const Invocation& invocation);

}  // namespace treadle::detail
