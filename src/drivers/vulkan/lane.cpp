#include "drivers/vulkan/lane.hpp"

#include <chrono>
#include <limits>
#include <thread>

#include "core/fail.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::vulkan {
namespace {

// A submission costs as much as many launches. The first batch after a wait is small, so that the
// device starts soon, and those that follow grow while the device has work to get on with.
constexpr int first_batch_launches = 8;
constexpr std::uint64_t first_batch_bytes = 2 << 20;
constexpr int longest_streak = 4;
constexpr std::uint64_t most_running_batches = 16;

}  // namespace

class Lane::Mark final : public Timestamp {
 public:
  Mark(Lane& lane, Query query, std::uint64_t batch) : lane_(lane), query_(query), batch_(batch) {}
  ~Mark() override {
    const std::scoped_lock lock(lane_.mutex_);
    lane_.spare_queries_.push_back(query_);
  }

  double seconds_since(const Timestamp& earlier) const override {
    const Adapter& adapter = lane_.context_.adapter;
    // The clock wraps at its own width.
    const std::uint32_t unused_bits = 64 - adapter.clock_bits;
    const std::uint64_t difference = ticks() - static_cast<const Mark&>(earlier).ticks();
    const auto elapsed = static_cast<std::int64_t>(difference << unused_bits) >> unused_bits;
    return static_cast<double>(elapsed) * adapter.seconds_per_tick;
  }

 private:
  std::uint64_t ticks() const {
    lane_.wait(batch_);
    std::uint64_t value = 0;
    check(lane_.api_.vkGetQueryPoolResults(lane_.context_.device, query_.pool, query_.index, 1,
                                           sizeof value, &value, sizeof value,
                                           VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read the device's clock");
    return value;
  }

  Lane& lane_;
  Query query_;
  std::uint64_t batch_;
};

Lane::Lane(const Context& context, HardwareQueue& queue)
    : context_(context), api_(context.api), queue_(queue), pool_(context) {
  auto type = blank<VkSemaphoreTypeCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
  type.semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE;
  auto semaphore = blank<VkSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO);
  semaphore.pNext = &type;
  check(api_.vkCreateSemaphore(context.device, &semaphore, nullptr, &timeline_), "create a stream");
}

void Lane::dispatch(Dispatch dispatch) {
  std::unique_lock lock(mutex_);
  open_batch().commands.dispatch(dispatch);
  pace(lock);
}

void Lane::execute(const Sequence& sequence) {
  std::unique_lock lock(mutex_);
  open_batch().commands.execute(sequence);
  pace(lock);
}

void Lane::copy_in(Heap::Loan staged, Place to, std::int64_t bytes) {
  const Place from = place_of(staged);
  std::unique_lock lock(mutex_);
  Commands& commands = open_batch().commands;
  commands.keep(std::move(staged));
  commands.copy(from, to, bytes);
  // Staging memory is held until the batch ends, so large copies never wait for it to fill.
  if (static_cast<std::uint64_t>(bytes) >= first_batch_bytes) streak_ = 0;
  pace(lock);
}

std::uint64_t Lane::copy_out(Place from, Place to, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  Commands& commands = open_batch().commands;
  commands.copy(from, to, bytes);
  commands.show_to_host();
  submit();
  streak_ = 0;
  return shown_.emplace(submitted_);
}

void Lane::finish_for_host() {
  {
    const std::scoped_lock lock(mutex_);
    if (open_ || shown_ != submitted_.load()) open_batch().commands.show_to_host();
  }
  finish();
}

std::unique_ptr<Timestamp> Lane::mark_time() {
  std::unique_lock lock(mutex_);
  Commands& commands = open_batch().commands;
  const Query query = take_query();
  api_.vkCmdResetQueryPool(commands.handle(), query.pool, query.index, 1);
  // Otherwise later work could start early, and part of it would go untimed.
  commands.barrier();
  api_.vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query.pool,
                           query.index);
  submit();
  const std::uint64_t batch = submitted_;
  throttle(lock);
  return std::make_unique<Mark>(*this, query, batch);
}

void Lane::follow(const Lane& other, std::uint64_t value) {
  if (&other == this || value == 0) return;
  const std::scoped_lock lock(mutex_);
  Batch& batch = open_batch();
  const auto known = std::find(batch.awaited.begin(), batch.awaited.end(), other.timeline_);
  if (known == batch.awaited.end()) {
    batch.awaited.reserve(batch.awaited.size() + 1);  // so that both grow, or neither
    batch.awaited_values.push_back(value);
    batch.awaited.push_back(other.timeline_);
  } else {
    std::uint64_t& earlier = batch.awaited_values[known - batch.awaited.begin()];
    earlier = std::max(earlier, value);
  }
}

std::uint64_t Lane::flush() {
  std::unique_lock lock(mutex_);
  check_whole();
  if (open_) submit();
  streak_ = 0;
  const std::uint64_t last = submitted_;
  throttle(lock);
  return last;
}

void Lane::wait(std::uint64_t batch) const {
  // Waking from the driver's wait takes tens of microseconds, which a short one would feel. Where
  // the device shares the processor's cores or its power, polling would slow it.
  constexpr std::chrono::milliseconds longest_poll(2);
  if (!context_.adapter.info.is_software && !context_.adapter.info.is_integrated) {
    const auto end = std::chrono::steady_clock::now() + longest_poll;
    while (progress() < batch && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  }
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

std::uint64_t Lane::progress() const {
  std::uint64_t done = 0;
  check(api_.vkGetSemaphoreCounterValue(context_.device, timeline_, &done), "query the device");
  return done;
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
  if (is_draining_.exchange(true)) return;
  try {
    if (submitted_ > 0) wait(submitted_);
  } catch (const Error&) {  // a lost device has nothing left to run
  }
}

Lane::Batch& Lane::open_batch() {
  if (open_ && !open_->is_ended) return *open_;
  if (open_) submit();
  check_whole();
  retire();
  if (spare_.empty()) spare_.push_back(pool_.allocate(VK_COMMAND_BUFFER_LEVEL_PRIMARY));
  auto begin = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  begin.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  check(api_.vkBeginCommandBuffer(spare_.back(), &begin), "queue work");
  open_ = Batch{Commands(context_, spare_.back(), unordered_)};
  spare_.pop_back();
  return *open_;
}

void Lane::retire() {
  if (running_.empty()) return;
  const std::uint64_t done = progress();
  while (!running_.empty() && running_.front().number <= done) {
    spare_.push_back(running_.front().commands.handle());
    running_.pop_front();
  }
}

Lane::Query Lane::take_query() {
  if (spare_queries_.empty()) {
    auto request = blank<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    request.queryType = VK_QUERY_TYPE_TIMESTAMP;
    request.queryCount = 256;
    VkQueryPool pool = VK_NULL_HANDLE;
    check(api_.vkCreateQueryPool(context_.device, &request, nullptr, &pool), "mark a time");
    for (std::uint32_t i = 0; i < request.queryCount; ++i) spare_queries_.push_back({pool, i});
  }
  const Query query = spare_queries_.back();
  spare_queries_.pop_back();
  return query;
}

void Lane::check_whole() const {
  if (failure_ == VK_SUCCESS) return;
  // Callers take a failed lane for an idle one.
  if (submitted_ > 0) wait(submitted_);
  if (!is_out_of_memory(failure_)) fail_with(failure_, "queue work");
  fail<DeviceError>(
      "vulkan: the driver ran out of memory and dropped queued work, so this stream and what it "
      "wrote cannot be used");
}

void Lane::submit() {
  const auto waits = static_cast<std::uint32_t>(open_->awaited.size());
  const std::vector<VkPipelineStageFlags> stages(waits, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  Batch& batch = running_.emplace_back(std::move(*open_));
  open_.reset();
  batch.number = submitted_ + 1;
  VkCommandBuffer commands = batch.commands.handle();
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
  request.pCommandBuffers = &commands;
  request.signalSemaphoreCount = 1;
  request.pSignalSemaphores = &timeline_;

  VkResult result = batch.is_ended ? VK_SUCCESS : api_.vkEndCommandBuffer(commands);
  if (result == VK_SUCCESS) {
    batch.is_ended = true;
    const std::scoped_lock lock(queue_.mutex);
    result = api_.vkQueueSubmit(queue_.handle, 1, &request, VK_NULL_HANDLE);
  }
  if (result == VK_SUCCESS) {
    submitted_ = batch.number;
  } else if (batch.is_ended && is_out_of_memory(result)) {
    // The driver has changed nothing, so the next call offers it the same batch.
    open_ = std::move(batch);
    running_.pop_back();
    fail_with(result, "queue work");
  } else {
    failure_ = result;
    check_whole();
  }
}

void Lane::pace(std::unique_lock<std::mutex>& lock) {
  if (open_->commands.count() < first_batch_launches << streak_ &&
      open_->commands.bytes_touched() < first_batch_bytes << (2 * streak_) &&
      open_->commands.seconds() < gpu::longest_submission / 2) {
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
