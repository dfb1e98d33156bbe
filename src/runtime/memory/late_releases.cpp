#include "runtime/memory/late_releases.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace treadle::detail {
namespace {

// In both of these a lost device counts as done. The next call on it reports the loss.

bool is_done(const Markers& markers) {
  try {
    return all_reached(markers);
  } catch (const std::exception&) {
    return true;
  }
}

void wait_for(const Markers& markers) {
  try {
    for (const auto& marker : markers) marker->wait();
  } catch (const std::exception&) {
    return;
  }
}

/// A release may drop the last use of other borrowed memory, and so on down a chain of any length.
/// Those wait for the outermost call here, so that the stack does not grow.
void release_in_turn(std::function<void()> release) noexcept {
  thread_local std::vector<std::function<void()>>* waiting = nullptr;
  if (waiting != nullptr) {
    try {
      return waiting->push_back(std::move(release));
    } catch (const std::bad_alloc&) {
      return release();  // NOLINT(bugprone-use-after-move): a failed push moves nothing
    }
  }
  std::vector<std::function<void()>> later;
  waiting = &later;
  while (release) {
    std::exchange(release, nullptr)();
    if (later.empty()) break;
    release.swap(later.back());
    later.pop_back();
  }
  waiting = nullptr;
}

}  // namespace

void LateReleases::add(Usage& usage, std::function<void()> release) noexcept {
  Waiting added{{}, std::move(release)};
  try {
    usage.for_each_queue([&](Queue& queue) { added.markers.push_back(queue.mark()); });
    if (added.markers.empty()) return release_in_turn(std::move(added.release));
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(added));
  } catch (const std::exception&) {
    usage.finish();
    return release_in_turn(std::move(added.release));  // NOLINT(bugprone-use-after-move)
  }
  run();
}

void LateReleases::run(std::size_t most_left) noexcept {
  while (std::function<void()> release = take_next(most_left)) release_in_turn(std::move(release));
}

std::function<void()> LateReleases::take_next(std::size_t most_left) {
  std::unique_lock lock(mutex_);
  auto next = waiting_.size() > most_left
                  ? waiting_.begin()
                  : std::find_if(waiting_.begin(), waiting_.end(),
                                 [](const Waiting& each) { return is_done(each.markers); });
  if (next == waiting_.end()) return nullptr;
  Waiting taken = std::move(*next);
  waiting_.erase(next);
  lock.unlock();
  wait_for(taken.markers);
  return std::move(taken.release);
}

}  // namespace treadle::detail
