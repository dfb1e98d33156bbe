#include "runtime/index_checks.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/requirement.hpp"
#include "runtime/thread_number.hpp"

namespace treadle::detail {

struct IndexChecks::Check {
  std::uint64_t stamp = 0;
  std::uint64_t owner = thread_number();
  Memory record;
  std::set<std::shared_ptr<Queue>> queues;
  /// The threads that have yet to learn the verdict, and those that have.
  std::set<std::uint64_t> listeners{owner};
  std::set<std::uint64_t> told;
  /// Until some thread begins to settle it, kernels may be added.
  bool is_open = true;
  std::mutex settling;
  std::optional<Record> verdict;
};

std::int64_t IndexChecks::number_of(std::string_view operation) {
  const std::scoped_lock lock(mutex_);
  auto known = std::find(operations_.begin(), operations_.end(), operation);
  if (known == operations_.end()) known = operations_.insert(known, operation);
  return known - operations_.begin() + 1;
}

void IndexChecks::open(Queue& queue) {
  std::unique_lock lock(mutex_);
  own_check(lock, queue);
}

void IndexChecks::run(Queue& queue, const std::function<void(Memory)>& launch) {
  std::unique_lock lock(mutex_);
  Check& check = own_check(lock, queue);
  check.queues.insert(queue.shared_from_this());
  launch(check.record);
}

IndexChecks::Check& IndexChecks::own_check(std::unique_lock<std::mutex>& lock, Queue& queue) {
  // Past this many, some belong to threads that ended without a wait.
  constexpr std::ptrdiff_t most_open = 64;
  for (const auto& check : checks_) {
    if (check->is_open && check->owner == thread_number()) return *check;
  }
  const auto is_open = [](const auto& check) { return check->is_open; };
  const std::shared_ptr<Check> surplus = std::ranges::count_if(checks_, is_open) >= most_open
                                             ? *std::ranges::find_if(checks_, is_open)
                                             : nullptr;
  lock.unlock();
  if (surplus) settle(*surplus, queue);
  const auto check = std::make_shared<Check>();
  check->record = take_record(queue);
  lock.lock();
  check->stamp = ++checks_made_;
  checks_.push_back(check);
  drop_finished();
  return *check;
}

Memory IndexChecks::take_record(Queue& queue) {
  if (const std::scoped_lock lock(mutex_); !spare_records_.empty()) {
    const Memory record = spare_records_.back();
    spare_records_.pop_back();
    return record;
  }
  const std::optional<Memory> record = device_.allocate_for_host(sizeof(Record));
  if (!record) fail<OutOfMemory>("{} has no memory left to check indices", device_.info().name);
  clear(*record, queue);
  return *record;
}

void IndexChecks::clear(Memory record, Queue& queue) {
  const Record zeros{};
  device_.upload(queue, record, 0, zeros.data(), sizeof zeros);
  queue.finish();
}

void IndexChecks::settle(Check& check, Queue& queue) {
  const std::scoped_lock one_at_a_time(check.settling);
  if (check.verdict) return;
  std::unique_lock lock(mutex_);
  check.is_open = false;
  lock.unlock();
  Record found{};
  try {
    for (const auto& used : check.queues) used->finish();
  } catch (const DeviceError&) {
    // Other streams may still work. After any other error, the next wait looks again.
    lock.lock();
    check.verdict = found;
    throw;
  }
  device_.download(queue, check.record, 0, found.data(), sizeof found);
  check.queues.clear();
  lock.lock();
  check.verdict = found;
  if (found[0] != 0) {
    lock.unlock();
    clear(check.record, queue);
    lock.lock();
  }
  spare_records_.push_back(check.record);
}

void IndexChecks::raise(Queue& queue) {
  if (oldest_ == none) return;
  Checks heard;
  std::unique_lock lock(mutex_);
  for (const auto& check : checks_) {
    if (check->listeners.contains(thread_number())) heard.push_back(check);
  }
  lock.unlock();
  for (const auto& check : heard) settle(*check, queue);

  Record fault{};
  lock.lock();
  for (const auto& check : heard) {
    if (fault[0] == 0) fault = check->verdict.value_or(fault);
    check->told.insert(check->listeners.extract(thread_number()));
  }
  drop_finished();
  if (fault[0] == 0) return;
  fail_if_requirement(operations_.at(fault[0] - 1));
  fail<ShapeError>("{}: index {} is out of range for an axis of size {}",
                   operations_.at(fault[0] - 1), fault[1], fault[2]);
}

void IndexChecks::drop_finished() {
  std::erase_if(checks_, [](const auto& check) {
    return check->verdict && ((*check->verdict)[0] == 0 || check->listeners.empty());
  });
  oldest_ = checks_.empty() ? none : checks_.front()->stamp;
}

std::uint64_t IndexChecks::newest_heard() {
  const std::scoped_lock lock(mutex_);
  const auto found = std::find_if(checks_.rbegin(), checks_.rend(), [](const auto& check) {
    return check->listeners.contains(thread_number());
  });
  return found == checks_.rend() ? 0 : (*found)->stamp;
}

void IndexChecks::join(std::uint64_t stamp) {
  const std::scoped_lock lock(mutex_);
  for (const auto& check : checks_) {
    if (check->stamp == stamp && !check->told.contains(thread_number())) {
      check->listeners.insert(thread_number());
    }
  }
}

}  // namespace treadle::detail
