// An ordered run of commands. They are recorded in batches, and each batch that ends raises a
// timeline semaphore by one.
#pragma once

#include <atomic>
#include <deque>
#include <span>

#include "drivers/vulkan/context.hpp"

namespace treadle::detail::vulkan {

/// The device addresses [first, last) that a command touches.
struct Access {
  std::uintptr_t first = 0;
  std::uintptr_t last = 0;
  bool writes = false;
};

struct Dispatch {
  const std::shared_ptr<Pipeline>& pipeline;
  std::uint32_t groups = 0;
  std::span<const std::byte> push_constants;
  std::span<const Access> accesses;
};

/// Any thread may call any method. A lane is never destroyed.
class Lane {
 public:
  Lane(Context& context, std::uint32_t queue_family, HardwareQueue& queue);

  /// `parameters`, which may be null, is kept until the kernel has run.
  void dispatch(const Dispatch& dispatch, Heap::Loan parameters);
  /// Queues a copy from `staged`, which is kept until then.
  void copy_in(Heap::Loan staged, Place to, std::int64_t bytes);
  /// Starts a copy for the host to read, and gives the batch to wait for.
  std::uint64_t copy_out(Place from, Place to, std::int64_t bytes);
  /// Waits until the host can read all that the queued work writes.
  void finish_for_host();

  void follow(Lane& other);
  /// Starts all the recorded work, and gives the batch that ends it.
  std::uint64_t flush();
  void wait(std::uint64_t batch) const;
  void finish();
  bool is_idle();
  /// Waits for the work that has started, and from now on for each batch as it starts.
  void drain() noexcept;

 private:
  struct Batch {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    std::uint64_t number = 0;
    std::vector<Heap::Loan> loans;
    /// The last is the one that is bound.
    std::vector<std::shared_ptr<Pipeline>> pipelines;
    /// Other lanes' timelines, and the value that each must reach first.
    std::vector<VkSemaphore> awaited;
    std::vector<std::uint64_t> awaited_values;
    int launches = 0;
    std::uint64_t bytes_touched = 0;
  };

  // These need the lock.
  Batch& open_batch();
  void retire();
  void order(std::span<const Access> accesses);
  void barrier(VkPipelineStageFlags stages, VkAccessFlags access);
  void copy(Place from, Place to, std::int64_t bytes);
  void submit();
  // These may let go of it, so they come last.
  /// Counts a command, and submits the batch if it is full.
  void pace(std::unique_lock<std::mutex>& lock);
  /// Waits while too many batches are running.
  void throttle(std::unique_lock<std::mutex>& lock);

  Context& context_;
  const DeviceFunctions& api_;
  HardwareQueue& queue_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkSemaphore timeline_ = VK_NULL_HANDLE;
  std::atomic<std::uint64_t> submitted_ = 0;
  std::atomic<bool> is_draining_ = false;

  std::mutex mutex_;
  std::optional<Batch> open_;
  std::deque<Batch> running_;
  std::vector<VkCommandBuffer> spare_;
  /// What has been touched since the last barrier, whichever batch that was in.
  std::vector<Access> unordered_;
  /// Batches that filled up since someone last asked for the work.
  int streak_ = 0;
  /// Work that was dropped makes all later results wrong, so a failed submission is final.
  VkResult failure_ = VK_SUCCESS;
};

}  // namespace treadle::detail::vulkan
