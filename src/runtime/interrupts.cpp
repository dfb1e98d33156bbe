#include "treadle/detail/interrupts.hpp"

#include <utility>

namespace treadle::detail {
namespace {

thread_local InterruptScope::Poll current_poll = nullptr;

}  // namespace

InterruptScope::InterruptScope(Poll poll) : outer_(std::exchange(current_poll, poll)) {}
InterruptScope::~InterruptScope() { current_poll = outer_; }

void poll_interrupts() {
  if (current_poll != nullptr) current_poll();
}

}  // namespace treadle::detail
