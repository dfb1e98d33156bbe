#include "drivers/vulkan/lane.hpp"

#include <array>
#include <limits>

#include "treadle/error.hpp"

namespace treadle::detail::vulkan {
namespace {

constexpr VkPipelineStageFlags work_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags work_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags work_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

// A submission costs as much as many launches. The first batch after a wait is small, so that the
// device starts soon, and those that follow grow while the device has work to get on with.
constexpr int first_batch_launches = 8;
constexpr std::uint64_t first_batch_bytes = 2 << 20;
constexpr int longest_streak = 4;
constexpr std::uint64_t most_running_batches = 16;
/// Past this many, looking through the accesses costs more than a barrier.
constexpr std::size_t most_unordered_accesses = 192;

bool conflict(const Access& a, const Access& b) {
  return a.first < b.last && b.first < a.last && (a.writes || b.writes);
}

}  // namespace

Lane::Lane(Context& context, std::uint32_t queue_family, HardwareQueue& queue)
    : context_(context), api_(context.api), queue_(queue) {
  auto pool = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  pool.queueFamilyIndex = queue_family;
  check(api_.vkCreateCommandPool(context.device, &pool, nullptr, &pool_), "create a stream");
  auto type = blank<VkSemaphoreTypeCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
  type.semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE;
  auto semaphore = blank<VkSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO);
  semaphore.pNext = &type;
  check(api_.vkCreateSemaphore(context.device, &semaphore, nullptr, &timeline_), "create a stream");
}

void Lane::dispatch(const Dispatch& dispatch, Heap::Loan parameters) {
  std::unique_lock lock(mutex_);
  Batch& batch = open_batch();
  if (parameters) batch.loans.push_back(std::move(parameters));
  order(dispatch.accesses);
  if (batch.pipelines.empty() || batch.pipelines.back() != dispatch.pipeline) {
    batch.pipelines.push_back(dispatch.pipeline);
    api_.vkCmdBindPipeline(batch.commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                           dispatch.pipeline->handle());
  }
  if (!dispatch.push_constants.empty()) {
    api_.vkCmdPushConstants(batch.commands, context_.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            static_cast<std::uint32_t>(dispatch.push_constants.size()),
                            dispatch.push_constants.data());
  }
  api_.vkCmdDispatch(batch.commands, dispatch.groups, 1, 1);
  pace(lock);
}

void Lane::copy_in(Heap::Loan staged, Place to, std::int64_t bytes) {
  const Place from = place_of(staged);
  std::unique_lock lock(mutex_);
  open_batch().loans.push_back(std::move(staged));
  order(std::array{Access{to.address, to.address + bytes, true}});
  copy(from, to, bytes);
  // Staging memory is held until the batch ends, so large copies never wait for it to fill.
  if (static_cast<std::uint64_t>(bytes) >= first_batch_bytes) streak_ = 0;
  pace(lock);
}

std::uint64_t Lane::copy_out(Place from, Place to, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  open_batch();
  order(std::array{Access{from.address, from.address + bytes, false},
                   Access{to.address, to.address + bytes, true}});
  copy(from, to, bytes);
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  submit();
  streak_ = 0;
  return submitted_;
}

void Lane::finish_for_host() {
  {
    const std::scoped_lock lock(mutex_);
    open_batch();
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  }
  finish();
}

void Lane::follow(Lane& other) {
  if (&other == this) return;
  // Lanes share hardware queues, where a wait that came before its signal would never end.
  const std::uint64_t value = other.flush();
  if (value == 0) return;
  const std::scoped_lock lock(mutex_);
  Batch& batch = open_batch();
  const auto known = std::find(batch.awaited.begin(), batch.awaited.end(), other.timeline_);
  if (known == batch.awaited.end()) {
    batch.awaited_values.push_back(value);
    batch.awaited.push_back(other.timeline_);
  } else {
    std::uint64_t& earlier = batch.awaited_values[known - batch.awaited.begin()];
    earlier = std::max(earlier, value);
  }
}

std::uint64_t Lane::flush() {
  std::unique_lock lock(mutex_);
  check(failure_, "queue work");
  if (open_) submit();
  streak_ = 0;
  const std::uint64_t last = submitted_;
  throttle(lock);
  return last;
}

void Lane::wait(std::uint64_t batch) const {
  auto request = blank<VkSemaphoreWaitInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO);
  request.semaphoreCount = 1;
  request.pSemaphores = &timeline_;
  request.pValues = &batch;
  VkResult result = VK_TIMEOUT;
  while (result == VK_TIMEOUT) {
    result =
        api_.vkWaitSemaphores(context_.device, &request, std::numeric_limits<std::uint64_t>::max());
  }
  check(result, "wait for the device");
}

void Lane::finish() {
  const std::uint64_t last = flush();
  if (last == 0) return;
  wait(last);
  const std::scoped_lock lock(mutex_);
  retire();
}

bool Lane::is_idle() {
  const std::scoped_lock lock(mutex_);
  if (open_) return false;
  retire();
  return running_.empty();
}

void Lane::drain() noexcept {
  is_draining_ = true;
  try {
    if (submitted_ > 0) wait(submitted_);
  } catch (const Error&) {  // a lost device has nothing left to run
  }
}

Lane::Batch& Lane::open_batch() {
  if (open_) return *open_;
  check(failure_, "queue work");
  retire();
  if (spare_.empty()) {
    auto request =
        blank<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
    request.commandPool = pool_;
    request.commandBufferCount = 1;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    check(api_.vkAllocateCommandBuffers(context_.device, &request, &commands), "queue work");
    spare_.push_back(commands);
  }
  auto begin = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  begin.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  check(api_.vkBeginCommandBuffer(spare_.back(), &begin), "queue work");
  open_ = Batch();
  open_->commands = spare_.back();
  spare_.pop_back();
  return *open_;
}

void Lane::retire() {
  if (running_.empty()) return;
  std::uint64_t done = 0;
  check(api_.vkGetSemaphoreCounterValue(context_.device, timeline_, &done), "query the device");
  while (!running_.empty() && running_.front().number <= done) {
    spare_.push_back(running_.front().commands);
    running_.pop_front();
  }
}

void Lane::order(std::span<const Access> accesses) {
  const bool must_wait = unordered_.size() > most_unordered_accesses ||
                         std::find_first_of(unordered_.begin(), unordered_.end(), accesses.begin(),
                                            accesses.end(), conflict) != unordered_.end();
  if (must_wait) {
    barrier(work_stages, work_reads | work_writes);
    unordered_.clear();
  }
  for (const Access& access : accesses) {
    unordered_.push_back(access);
    open_->bytes_touched += access.last - access.first;
  }
}

void Lane::barrier(VkPipelineStageFlags stages, VkAccessFlags access) {
  auto memory = blank<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  memory.srcAccessMask = work_writes;
  memory.dstAccessMask = access;
  api_.vkCmdPipelineBarrier(open_->commands, work_stages, stages, 0, 1, &memory, 0, nullptr, 0,
                            nullptr);
}

void Lane::copy(Place from, Place to, std::int64_t bytes) {
  const VkBufferCopy region{from.offset(), to.offset(), static_cast<VkDeviceSize>(bytes)};
  api_.vkCmdCopyBuffer(open_->commands, from.slab->buffer, to.slab->buffer, 1, &region);
}

void Lane::submit() {
  Batch& batch = running_.emplace_back(std::move(*open_));
  open_.reset();
  batch.number = submitted_ + 1;
  const auto waits = static_cast<std::uint32_t>(batch.awaited.size());
  const std::vector<VkPipelineStageFlags> stages(waits, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  auto values =
      blank<VkTimelineSemaphoreSubmitInfo>(VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
  values.waitSemaphoreValueCount = waits;
  values.pWaitSemaphoreValues = batch.awaited_values.data();
  values.signalSemaphoreValueCount = 1;
  values.pSignalSemaphoreValues = &batch.number;
  auto request = blank<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  request.pNext = &values;
  request.waitSemaphoreCount = waits;
  request.pWaitSemaphores = batch.awaited.data();
  request.pWaitDstStageMask = stages.data();
  request.commandBufferCount = 1;
  request.pCommandBuffers = &batch.commands;
  request.signalSemaphoreCount = 1;
  request.pSignalSemaphores = &timeline_;

  failure_ = api_.vkEndCommandBuffer(batch.commands);
  if (failure_ == VK_SUCCESS) {
    const std::scoped_lock lock(queue_.mutex);
    failure_ = api_.vkQueueSubmit(queue_.handle, 1, &request, VK_NULL_HANDLE);
  }
  check(failure_, "queue work");
  submitted_ = batch.number;
}

void Lane::pace(std::unique_lock<std::mutex>& lock) {
  if (++open_->launches < first_batch_launches << streak_ &&
      open_->bytes_touched < first_batch_bytes << (2 * streak_)) {
    return;
  }
  submit();
  streak_ = std::min(streak_ + 1, longest_streak);
  throttle(lock);
}

void Lane::throttle(std::unique_lock<std::mutex>& lock) {
  const std::uint64_t allowed = is_draining_ ? 0 : most_running_batches;
  if (running_.size() <= allowed) return;
  const std::uint64_t oldest = submitted_ - allowed;
  lock.unlock();
  wait(oldest);
}

}  // namespace treadle::detail::vulkan
