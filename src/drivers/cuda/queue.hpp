// A CUDA stream: the library's own, or the caller's.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "drivers/cuda/api.hpp"
#include "platform/platform.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::cuda {

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(Handle context);
  /// On the caller's stream, which it never destroys.
  CudaQueue(Handle context, Handle stream);
  ~CudaQueue() override;
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  void wait_for(Queue& other) override { wait_until(*other.mark()); }
  void wait_until(const Marker& marker) override;
  void finish() override;
  std::shared_ptr<Marker> mark() override;
  std::unique_ptr<Timestamp> mark_time() override;

  /// After work that takes `seconds`. On Windows, the driver gathers launches until it is asked.
  void pace(double seconds);
  /// From now on the caller's stream is left alone, and an event stands for its work.
  void unwrap() noexcept;

  static Handle stream_of(Queue& queue) { return static_cast<CudaQueue&>(queue).stream(); }

 private:
  bool is_per_thread() const {
    return reinterpret_cast<std::uintptr_t>(stream_) == per_thread_stream;
  }
  Handle stream() const {
    if (is_per_thread()) check_thread();
    return stream_;
  }
  void check_thread() const;

  Handle context_;
  Handle stream_ = nullptr;
  bool is_wrapped_ = false;
  std::int64_t owner_ = process_id();
  std::thread::id thread_ = std::this_thread::get_id();
  /// Since the driver was last asked.
  std::atomic<double> gathered_seconds_ = 0;
  std::mutex mutex_;
  bool is_unwrapped_ = false;
  /// What stands for the stream once it is unwrapped.
  std::shared_ptr<Marker> end_;
};

/// Stands for the work of every stream in the context, other libraries' too.
std::shared_ptr<Queue> all_work_in(Handle context);

}  // namespace treadle::detail::cuda
