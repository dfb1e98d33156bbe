#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "platform/lazy.hpp"
#include "runtime/backend.hpp"
#include "runtime/index_checks.hpp"
#include "runtime/memory/late_releases.hpp"
#include "runtime/memory/memory_pool.hpp"

namespace treadle::detail {

struct StreamState;

/// What a Device handle points to. It is never destroyed, so that tensors may outlive `main` and
/// no driver is called during exit.
class DeviceState {
 public:
  DeviceState(std::unique_ptr<Backend> backend, int index);

  const DeviceInfo& info() const { return info_; }
  int index() const { return index_; }
  bool is_cpu() const { return info_.kind == DeviceKind::cpu; }
  Backend& backend() { return *backend_; }
  MemoryPool& pool() { return pool_; }
  LateReleases& late_releases() { return late_releases_; }
  IndexChecks& index_checks() { return index_checks_; }

  /// The queue of this thread's innermost StreamScope on the device, or else the default one.
  /// All work starts by asking for it, so this is also where a forked child is refused a GPU.
  const std::shared_ptr<Queue>& current_queue();
  const std::shared_ptr<const StreamState>& default_stream();
  std::shared_ptr<Queue> create_queue();
  /// Has `synchronize` wait for a queue that came from elsewhere too.
  void track(const std::shared_ptr<Queue>& queue);
  /// Waits for every queue.
  void synchronize();
  /// What follows each wait of the user's: gives borrowed memory back, and raises kernels' errors.
  void after_wait(Queue& queue);

  /// `usage.order`, made safe for threads that read one tensor on several streams.
  void order(Usage& usage, const std::shared_ptr<Queue>& queue, bool writes) {
    const std::scoped_lock lock(ordering_mutex_);
    usage.order(queue, writes);
  }

  Usage copy_of(const Usage& usage) {
    if (is_cpu()) return {};
    const std::scoped_lock lock(ordering_mutex_);
    return usage;
  }

  /// A GPU's driver does not survive a fork.
  bool is_lost_to_fork() const { return lost_to_fork_; }
  void mark_forked() { lost_to_fork_ = !is_cpu(); }
  void check_usable() const;

  std::atomic<std::int64_t> launches = 0;
  std::atomic<std::int64_t> implicit_transfers = 0;

 private:
  std::unique_ptr<Backend> backend_;
  const DeviceInfo& info_;
  int index_;
  MemoryPool pool_;
  LateReleases late_releases_;
  IndexChecks index_checks_;
  bool lost_to_fork_ = false;
  std::mutex ordering_mutex_;
  Lazy<std::shared_ptr<const StreamState>> default_stream_;
  std::mutex queues_mutex_;
  std::vector<std::weak_ptr<Queue>> queues_;
};

/// For `stats`.
inline std::atomic<std::int64_t> trace_count = 0;
inline std::atomic<std::int64_t> eager_call_count = 0;

std::string device_text(DeviceKind kind, int index);
Device cpu_device();

}  // namespace treadle::detail
