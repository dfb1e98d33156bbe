// What a trace must know about gradients, and about other state outside its tensors' memory. The
// tape itself needs nothing here: forward and backward calls are traced alike.
#pragma once

#include <optional>

#include "graph/trace.hpp"

namespace treadle::detail {

/// Which of a trace's captured tensors needed gradients.
class GradientNeeds {
 public:
  GradientNeeds() = default;
  explicit GradientNeeds(const Trace& trace)
      : storages_(trace.watched.begin(), trace.watched.end()), switches_(count_switches()) {}

  /// One has since come to need them, or ceased to.
  bool have_changed() const { return count_switches() != switches_; }

 private:
  std::uint64_t count_switches() const;

  std::vector<std::shared_ptr<Storage>> storages_;
  std::uint64_t switches_ = 0;
};

using Effects = std::span<const std::shared_ptr<Effect>>;

std::vector<std::unique_lock<ForkSafeMutex>> lock_all(Effects effects);
/// Each of `takers`, which come in the order of `effects`, gets the result at its position.
void apply_all(Effects effects, std::span<const Effect* const> takers,
               std::span<const Tensor> results);

/// Whether a new tensor among a traced function's results has a tape for its caller's `backward`.
bool awaits_backward(std::span<const Tensor> results);

/// Whether an argument carries a tape that the function would add to.
bool continues_tape(const Invocation& invocation);

/// A leaf is known by more than its layout, so it is captured and not passed. Nothing if no
/// argument is one. The result refers to `invocation`.
std::optional<Invocation> with_leaves_captured(const Invocation& invocation);

}  // namespace treadle::detail
