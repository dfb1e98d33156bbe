#include "gpu/index_faults.hpp"

#include "core/fail.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

using Fault = std::array<std::int64_t, 3>;

}  // namespace

IndexFaults::Record IndexFaults::record_for(std::string_view name, Device device, Queue& queue) {
  const std::scoped_lock lock(mutex_);
  if (!memory_.defined()) {
    // It lasts as long as the device, so it comes from the driver and stays out of the pool's
    // counts.
    const std::optional<Memory> memory = driver_.allocate(sizeof(Fault));
    if (!memory) fail<OutOfMemory>("{}: {} has no memory left", name, device);
    memory_ = Tensor(std::make_shared<TensorImpl>(
        std::make_shared<Storage>(device.state(), *memory, nullptr, false), int64, 3, 1, 0));
  }
  if (names_.empty()) clear(queue);
  auto known = std::find(names_.begin(), names_.end(), name);
  if (known == names_.end()) known = names_.insert(known, name);
  return {memory_, known - names_.begin() + 1};
}

bool IndexFaults::is_record(const Tensor& tensor) {
  const std::scoped_lock lock(mutex_);
  return memory_.defined() && &tensor.impl() == &memory_.impl();
}

void IndexFaults::watch(Queue& queue) {
  const std::scoped_lock lock(mutex_);
  const auto is_same = [&](const auto& watched) { return watched.get() == &queue; };
  if (std::none_of(watched_.begin(), watched_.end(), is_same)) {
    watched_.push_back(queue.shared_from_this());
  }
}

void IndexFaults::raise(Queue& queue) {
  std::unique_lock lock(mutex_);
  if (watched_.empty()) return;
  const std::vector<std::shared_ptr<Queue>> watched = std::exchange(watched_, {});
  lock.unlock();
  Fault fault{};
  try {
    for (const auto& other : watched) other->finish();
    driver_.download(queue, storage_of(memory_).memory(), 0, fault.data(), sizeof fault);
  } catch (const OutOfMemory&) {
    for (const auto& other : watched) watch(*other);  // the next wait looks again
    throw;
  }
  if (fault[0] == 0) return;
  lock.lock();
  clear(queue);
  fail<ShapeError>("{}: index {} is out of range for an axis of size {}", names_.at(fault[0] - 1),
                   fault[1], fault[2]);
}

void IndexFaults::clear(Queue& queue) {
  const Fault none{};
  driver_.upload(queue, storage_of(memory_).memory(), 0, none.data(), sizeof none);
  queue.finish();
}

}  // namespace treadle::detail::gpu
