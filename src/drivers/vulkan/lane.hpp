// An ordered run of commands. They are recorded in batches, and each batch that ends raises a
// timeline semaphore by one.
#pragma once

#include <atomic>
#include <deque>

#include "drivers/vulkan/commands.hpp"

namespace treadle::detail::vulkan {

/// Any thread may call any method. A lane is never destroyed.
class Lane {
 public:
  Lane(const Context& context, HardwareQueue& queue);

  void dispatch(Dispatch dispatch);
  void execute(const Sequence& sequence);
  /// Queues a copy from `staged`, which is kept until then.
  void copy_in(Heap::Loan staged, Place to, std::int64_t bytes);
  /// Starts a copy for the host to read, and gives the batch to wait for.
  std::uint64_t copy_out(Place from, Place to, std::int64_t bytes);
  /// Waits until the host can read all that the queued work writes.
  void finish_for_host();
  /// Reads the device's clock when the queued work is done. The device must have one.
  std::unique_ptr<Timestamp> mark_time();

  /// Later work here starts only after a batch that `other` has started.
  void follow(const Lane& other, std::uint64_t value);
  /// Starts all the recorded work, and gives the batch that ends it.
  std::uint64_t flush();
  void wait(std::uint64_t batch) const;
  /// The last batch that has ended.
  std::uint64_t progress() const;
  void finish();
  bool is_idle();
  bool has_failed() const { return failure_ != VK_SUCCESS; }
  /// Waits for the work that has started, and from then on for each batch as it starts.
  void drain() noexcept;

 private:
  class Mark;

  struct Query {
    VkQueryPool pool = VK_NULL_HANDLE;
    std::uint32_t index = 0;
  };

  struct Batch {
    Commands commands;
    std::uint64_t number = 0;
    /// It takes no more commands. An open one is so if the driver had no memory to start it.
    bool is_ended = false;
    /// Other lanes' timelines, and the value that each must reach first.
    std::vector<VkSemaphore> awaited{};
    std::vector<std::uint64_t> awaited_values{};
  };

  // These need the lock.
  Batch& open_batch();
  void retire();
  Query take_query();
  void submit();
  void check_whole() const;
  // These may let go of it, so they come last.
  /// Submits the batch if it is full.
  void pace(std::unique_lock<std::mutex>& lock);
  /// Waits while too many batches are running.
  void throttle(std::unique_lock<std::mutex>& lock);

  const Context& context_;
  const DeviceFunctions& api_;
  HardwareQueue& queue_;
  VkSemaphore timeline_ = VK_NULL_HANDLE;
  std::atomic<std::uint64_t> submitted_ = 0;
  std::atomic<bool> is_draining_ = false;

  std::mutex mutex_;
  CommandPool pool_;
  std::optional<Batch> open_;
  std::deque<Batch> running_;
  std::vector<VkCommandBuffer> spare_;
  std::vector<Query> spare_queries_;
  /// What has been touched since the last barrier, whichever batch that was in.
  std::vector<Access> unordered_;
  /// The last batch that ends by showing all writes to the host.
  std::optional<std::uint64_t> shown_;
  /// Batches that filled up since someone last asked for the work.
  int streak_ = 0;
  /// Work that was dropped makes all later results wrong, so this is final.
  std::atomic<VkResult> failure_ = VK_SUCCESS;
};

}  // namespace treadle::detail::vulkan
