// Carries a bad index from the GPU kernel that met it to the next wait of the thread that queued
// that kernel. A thread that uses what the first has written since is told as well.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "runtime/backend.hpp"

namespace treadle::detail {

/// One device's checks. A check covers the kernels that one thread queues between two waits.
class IndexChecks {
 public:
  /// What a kernel reports in: three int64, which are the operation's number (0 while all is well),
  /// the index, and the size of the axis.
  using Record = std::array<std::int64_t, 3>;

  explicit IndexChecks(MemoryDevice& device) : device_(device) {}

  std::int64_t number_of(std::string_view operation);

  /// This thread is about to queue a kernel that checks indices.
  void open(Queue& queue);
  /// Calls `launch` with the record of this thread's check.
  void run(Queue& queue, const std::function<void(Memory)>& launch);

  /// The check that this thread's writes may now depend on, or 0.
  std::uint64_t stamp() { return oldest_ == none ? 0 : newest_heard(); }
  /// This thread uses memory that has that stamp.
  void hear(std::uint64_t stamp) {
    if (stamp >= oldest_) join(stamp);
  }

  /// Waits for the checks that concern this thread, and raises a ShapeError if one has failed.
  void raise(Queue& queue);

 private:
  struct Check;
  using Checks = std::vector<std::shared_ptr<Check>>;
  static constexpr std::uint64_t none = UINT64_MAX;

  Check& own_check(std::unique_lock<std::mutex>& lock, Queue& queue);
  Memory take_record(Queue& queue);
  void clear(Memory record, Queue& queue);
  void settle(Check& check, Queue& queue);
  void drop_finished();
  std::uint64_t newest_heard();
  void join(std::uint64_t stamp);

  MemoryDevice& device_;
  std::mutex mutex_;
  std::vector<std::string_view> operations_;
  /// Oldest first.
  Checks checks_;
  std::uint64_t checks_made_ = 0;
  std::atomic<std::uint64_t> oldest_ = none;
  /// Zeroed. They last as long as the device, and so stay out of the pool's counts.
  std::vector<Memory> spare_records_;
};

}  // namespace treadle::detail
