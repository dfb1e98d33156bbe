// Finds devices, one API at a time and only when asked, and picks among them by name.
#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>

#include "core/fail.hpp"
#include "platform/platform.hpp"
#include "runtime/device_state.hpp"
#include "runtime/interop.hpp"
#include "treadle/detail/ordinals.hpp"
#include "treadle/detail/replaying.hpp"
#include "treadle/interop.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::array all_kinds{DeviceKind::cpu, DeviceKind::cuda, DeviceKind::opencl,
                               DeviceKind::vulkan, DeviceKind::metal};
constexpr std::array kinds_by_preference{DeviceKind::cuda, DeviceKind::metal, DeviceKind::vulkan,
                                         DeviceKind::opencl};

struct Api {
  std::vector<Device> devices;
  std::vector<UnusableDevice> unusable;
  /// The shorter list before this one, which other threads may still be reading.
  const Api* replaced = nullptr;
};

std::array<std::atomic<const Api*>, all_kinds.size()> found_apis{};
std::mutex discovery_mutex;
std::atomic<DeviceState*> chosen_default = nullptr;

void for_each_found(void (*action)(DeviceState&)) {
  for (const Api* api : found_apis) {
    if (api == nullptr) continue;
    for (const Device device : api->devices) action(device.state());
  }
}

void guard_against_fork() {
  on_fork(
      [] {
        discovery_mutex.lock();
        for_each_found([](DeviceState& state) { state.pool().mutex().lock(); });
      },
      [] {
        for_each_found([](DeviceState& state) { state.pool().mutex().unlock(); });
        discovery_mutex.unlock();
      },
      [] {
        for_each_found([](DeviceState& state) {
          state.mark_forked();
          state.pool().mutex().unlock();
        });
        discovery_mutex.unlock();
      });
}

const Api* find_api(DeviceKind kind) {
  Discovery found;
  try {
    found = discover(kind);
  } catch (const std::exception& error) {  // one broken driver must not stop the others
    found.unusable.push_back({kind, "", error.what()});
  }
  if (found.backends.empty() && found.unusable.empty()) {
    found.unusable.push_back({kind, "", "its driver lists no device"});
  }
  std::stable_sort(found.backends.begin(), found.backends.end(), [](const auto& a, const auto& b) {
    return std::pair(a->info().is_software, a->info().is_integrated) <
           std::pair(b->info().is_software, b->info().is_integrated);
  });
  auto* api = new Api{{}, std::move(found.unusable)};
  for (auto& backend : found.backends) {
    const auto index = static_cast<int>(api->devices.size());
    api->devices.emplace_back(*new DeviceState(std::move(backend), index));
  }
  return api;
}

const Api& api_of(DeviceKind kind) {
  std::atomic<const Api*>& slot = found_apis.at(static_cast<std::size_t>(kind));
  if (slot == nullptr) {
    static std::once_flag once;
    std::call_once(once, guard_against_fork);
    const std::scoped_lock lock(discovery_mutex);
    if (slot == nullptr) slot = find_api(kind);
  }
  return *slot;
}

Device best_device() {
  for (const DeviceKind kind : kinds_by_preference) {
    const std::vector<Device>& devices = api_of(kind).devices;
    if (!devices.empty() && !devices.front().is_software()) return devices.front();
  }
  return cpu_device();
}

[[noreturn]] void refuse(const Api& api, std::string_view text) {
  std::string reasons;
  for (const Device device : api.devices) {
    reasons +=
        fmt::format("{} {} ({})", reasons.empty() ? " there is only" : ",", device, device.name());
  }
  for (const UnusableDevice& unusable : api.unusable) {
    reasons += fmt::format("{} {}{}{}", reasons.empty() ? "" : ";", unusable.name,
                           unusable.name.empty() ? "" : ": ", unusable.reason);
  }
  fail<DeviceError>("device: \"{}\" is not available:{}", text, reasons);
}

Device numbered_device(DeviceKind kind, std::size_t index, std::string_view text) {
  const Api& api = api_of(kind);
  if (index >= api.devices.size()) refuse(api, text);
  return api.devices[index];
}

}  // namespace

Device cpu_device() { return numbered_device(DeviceKind::cpu, 0, "cpu"); }

int cuda_ordinal(Device device) {
  return device.state().backend().interop()->native_index().value();
}

Device cuda_device_with_ordinal(std::int64_t ordinal) {
  const Api& api = api_of(DeviceKind::cuda);
  const auto found = std::ranges::find(api.devices, ordinal, cuda_ordinal);
  if (found == api.devices.end()) refuse(api, fmt::format("CUDA's device {}", ordinal));
  return *found;
}

}  // namespace detail

Device::Device(const char* text) : Device(device(text != nullptr ? text : "")) {}
Device::Device(const std::string& text) : Device(device(text)) {}

Device device(std::string_view text) {
  if (text == "auto") return detail::best_device();
  const std::string_view api = text.substr(0, text.find(':'));
  if (api == "coreml") {
    detail::fail<DeviceError>(
        "device: \"coreml\" is not supported, since Core ML runs whole models and not single "
        "operations; use \"metal\" for an Apple GPU, or \"auto\"");
  }
  std::size_t index = 0;
  bool well_formed = true;
  if (api.size() < text.size()) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + api.size() + 1, end, index);
    well_formed = parsed.ec == std::errc() && parsed.ptr == end;
  }
  for (const DeviceKind kind : detail::all_kinds) {
    if (well_formed && api == to_string(kind)) return detail::numbered_device(kind, index, text);
  }
  detail::fail<DeviceError>(
      "device: expected auto, cpu, cuda, opencl, vulkan or metal, with an optional index as in "
      "\"cuda:1\", got \"{}\"",
      text);
}

Device opencl_device(void* queue) {
  if (queue == nullptr) detail::fail<ArgumentError>("opencl_device: the queue must not be null");
  static_cast<void>(device("opencl"));
  const std::scoped_lock lock(detail::discovery_mutex);
  auto& slot = detail::found_apis.at(static_cast<std::size_t>(DeviceKind::opencl));
  detail::Api grown = *slot;
  for (const Device known : grown.devices) {
    known.state().check_usable();
    if (known.state().backend().interop()->can_wrap(queue)) return known;
  }
  const auto index = static_cast<int>(grown.devices.size());
  grown.devices.emplace_back(*new detail::DeviceState(detail::adopt_opencl_context(queue), index));
  grown.replaced = slot;
  slot = new detail::Api(grown);
  return grown.devices.back();
}

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const DeviceKind kind : detail::all_kinds) {
    const auto& found = detail::api_of(kind).devices;
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

std::vector<UnusableDevice> unusable_devices() {
  std::vector<UnusableDevice> all;
  for (const DeviceKind kind : detail::all_kinds) {
    const auto& found = detail::api_of(kind).unusable;
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

Device default_device() {
  if (detail::chosen_default == nullptr) {
    const Device initial = device(detail::setting("TREADLE_DEVICE").value_or("cpu"));
    detail::DeviceState* unset = nullptr;
    detail::chosen_default.compare_exchange_strong(unset, &initial.state());
  }
  return Device(*detail::chosen_default);
}

void set_default_device(Device device) {
  detail::turn_eager("sets the default device");
  detail::chosen_default = &device.state();
}

}  // namespace treadle
