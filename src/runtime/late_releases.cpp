#include "runtime/late_releases.hpp"

#include <algorithm>
#include <exception>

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

}  // namespace

void LateReleases::add(Usage& usage, std::function<void()> release) noexcept {
  Waiting added{{}, std::move(release)};
  try {
    usage.for_each_queue([&](Queue& queue) { added.markers.push_back(queue.mark()); });
    if (added.markers.empty()) return added.release();
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(added));
  } catch (const std::exception&) {
    usage.finish();
    return added.release();
  }
  run();
}

void LateReleases::run(std::size_t most_left) noexcept {
  while (const std::function<void()> release = take_next(most_left)) release();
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
