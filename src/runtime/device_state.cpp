// One device's queues, and the public calls that act on a single device.
#include "runtime/device_state.hpp"

#include <algorithm>
#include <array>
#include <ostream>

#include "core/fail.hpp"
#include "treadle/running.hpp"

namespace treadle {
namespace detail {

std::string device_text(DeviceKind kind, int index) {
  return kind == DeviceKind::cpu ? "cpu" : fmt::format("{}:{}", kind, index);
}

DeviceState::DeviceState(std::unique_ptr<Backend> backend, int index)
    : backend_(std::move(backend)),
      info_(backend_->info()),
      index_(index),
      pool_(*backend_, device_text(info_.kind, index)),
      index_checks_(*backend_) {}

void DeviceState::check_usable() const {
  if (lost_to_fork_) {
    fail<DeviceError>(
        "{}: a GPU cannot be used in a process that was forked after its driver was loaded; start "
        "the process with spawn or exec instead",
        device_text(info_.kind, index_));
  }
}

std::shared_ptr<Queue> DeviceState::create_queue() {
  check_usable();
  std::shared_ptr<Queue> queue = backend_->create_queue();
  if (!is_cpu()) track(queue);
  return queue;
}

void DeviceState::track(const std::shared_ptr<Queue>& queue) {
  const std::scoped_lock lock(queues_mutex_);
  std::erase_if(queues_, [](const auto& known) { return known.expired(); });
  queues_.push_back(queue);
}

void DeviceState::synchronize() {
  const std::shared_ptr<Queue>& current = current_queue();
  if (is_cpu()) return;
  std::vector<std::weak_ptr<Queue>> queues;
  {
    const std::scoped_lock lock(queues_mutex_);
    queues = queues_;
  }
  // A queue with work in flight is alive: the memory that it uses holds it, or a late release
  // has its marker.
  for (const auto& known : queues) {
    if (const auto queue = known.lock()) queue->finish();
  }
  backend_->finish_foreign_work();
  late_releases_.run(0);
  after_wait(*current);
}

void DeviceState::after_wait(Queue& queue) {
  if (is_cpu()) return;
  late_releases_.run();
  index_checks_.raise(queue);
}

}  // namespace detail

DeviceKind Device::kind() const { return state_->info().kind; }
int Device::index() const { return state_->index(); }
const std::string& Device::name() const { return state_->info().name; }
const std::string& Device::uuid() const { return state_->info().uuid; }
bool Device::is_software() const { return state_->info().is_software; }
std::int64_t Device::memory() const { return state_->info().memory; }
const DeviceLimits& Device::limits() const { return state_->info().limits; }
bool Device::supports(DType dtype) const {
  const std::vector<DType>& missing = state_->info().missing_types;
  return std::find(missing.begin(), missing.end(), dtype) == missing.end();
}

std::string to_string(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::cpu: return "cpu";
    case DeviceKind::cuda: return "cuda";
    case DeviceKind::opencl: return "opencl";
    case DeviceKind::vulkan: return "vulkan";
    case DeviceKind::metal: return "metal";
  }
  detail::fail<ArgumentError>("no kind of device has the number {}", static_cast<int>(kind));
}

std::string to_string(Device device) { return detail::device_text(device.kind(), device.index()); }

std::ostream& operator<<(std::ostream& stream, Device device) {
  return stream << to_string(device);
}

void synchronize(Device device) { device.state().synchronize(); }

Stats stats(Device device) {
  detail::DeviceState& state = device.state();
  Stats result = state.pool().stats();
  result.launches = state.launches;
  result.implicit_transfers = state.implicit_transfers;
  result.compiles = state.backend().compiles();
  result.traces = detail::trace_count;
  result.eager_calls = detail::eager_call_count;
  return result;
}

void trim(Device device) {
  device.state().check_usable();
  if (!device.state().is_cpu()) device.state().late_releases().run(0);
  device.state().backend().trim();
  device.state().pool().trim();
}

void set_memory_limit(Device device, std::int64_t bytes) {
  if (bytes < 0) {
    detail::fail<ArgumentError>("set_memory_limit: bytes must not be negative, got {}", bytes);
  }
  device.state().check_usable();
  device.state().pool().set_limit(bytes);
}

}  // namespace treadle
