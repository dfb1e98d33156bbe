// For language bindings, whose users expect Ctrl-C to stop a long call.
#pragma once

#include "treadle/detail/export.hpp"

namespace treadle::detail {

/// While one lives, its thread calls `poll` before each kernel, and that may throw.
class TREADLE_API InterruptScope {
 public:
  using Poll = void (*)();

  explicit InterruptScope(Poll poll);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  Poll outer_;
};

void poll_interrupts();

}  // namespace treadle::detail
