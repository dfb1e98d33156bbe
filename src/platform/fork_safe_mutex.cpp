#include "platform/fork_safe_mutex.hpp"

#include <memory>

#include "platform/brief_lock.hpp"
#include "platform/platform.hpp"

namespace treadle::detail {
namespace {

/// How many forks lie between the first process and this one.
std::atomic<std::uint32_t> forks = 0;
BriefLock renewal;

[[maybe_unused]] const bool counts_forks = [] {
  on_fork(nullptr, nullptr, [] {
    ++forks;
    renewal.unlock();
  });
  return true;
}();

}  // namespace

std::recursive_mutex& ForkSafeMutex::renewed() {
  const std::uint32_t now = forks.load(std::memory_order_relaxed);
  if (seen_forks_.load(std::memory_order_acquire) == now) return mutex_;
  const std::scoped_lock lock(renewal);
  if (seen_forks_ == now) return mutex_;
  if (mutex_.try_lock()) {
    mutex_.unlock();
  } else {
    std::construct_at(&mutex_);
    was_abandoned_ = true;
  }
  seen_forks_ = now;
  return mutex_;
}

}  // namespace treadle::detail
