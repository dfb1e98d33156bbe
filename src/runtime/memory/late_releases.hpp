// Borrowed memory that no tensor uses any more, but queued work still may.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/memory/memory_pool.hpp"

namespace treadle::detail {

/// Lets a borrowed tensor be dropped without a wait. A release is the user's code, so it runs with
/// no lock held, and only inside one of these calls.
class LateReleases {
 public:
  /// Runs `release` once the work that `usage` has seen so far is done.
  void add(Usage& usage, std::function<void()> release) noexcept;
  /// Runs those whose work is done, and waits for more until at most `most_left` remain.
  void run(std::size_t most_left = most_waiting) noexcept;

 private:
  /// Bounds the memory that a host running ahead of the device keeps from its owner.
  static constexpr std::size_t most_waiting = 16;

  struct Waiting {
    Markers markers;
    std::function<void()> release;
  };

  std::function<void()> take_next(std::size_t most_left);

  std::mutex mutex_;
  std::deque<Waiting> waiting_;
};

}  // namespace treadle::detail
