// An in-order command queue, and the copies that go through it.
#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "drivers/opencl/description.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::opencl {

/// The process waits for its work before it exits.
class CommandQueue final : public Queue {
 public:
  CommandQueue(cl_context context, const Description& device);
  /// Retains the caller's queue.
  CommandQueue(cl_command_queue handle, const Description& device);
  ~CommandQueue() override;
  CommandQueue(const CommandQueue&) = delete;
  CommandQueue& operator=(const CommandQueue&) = delete;

  static CommandQueue& of(Queue& queue) { return static_cast<CommandQueue&>(queue); }
  cl_command_queue handle() const { return handle_; }

  void wait_for(Queue& other) override { wait_until(*other.mark()); }
  void wait_until(const Marker& marker) override;
  void finish() override;
  std::shared_ptr<Marker> mark() override;
  std::unique_ptr<Timestamp> mark_time() override;
  /// Starts the queued work, which a driver may otherwise hold back until the next wait.
  void flush();
  /// After a launch that touches `bytes` in `seconds`: flushes, unless little work has gathered.
  void pace(std::int64_t bytes, double seconds);

 private:
  /// An event that completes with the work queued so far.
  Owned<cl_event> enqueue_marker();

  cl_command_queue handle_ = nullptr;
  std::int64_t process_;
  /// Since the last flush, in bytes.
  std::atomic<std::int64_t> gathered_ = 0;
};

/// Writes to buffers from copies of the caller's memory, so that the caller need not wait for the
/// work ahead in the queue. A write that would take the copies past a bound waits instead.
class Uploader {
 public:
  void upload(CommandQueue& queue, cl_mem to, std::size_t offset, const void* source,
              std::size_t bytes);

 private:
  struct Copy {
    std::vector<char> bytes;
    Owned<cl_event> written;
  };

  void drop_written_copies();

  std::mutex mutex_;
  std::deque<Copy> copies_;
  std::size_t held_bytes_ = 0;
};

}  // namespace treadle::detail::opencl
