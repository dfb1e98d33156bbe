// One Metal device: its description, its memory, and whether it is fit for use.
#include "gpu/driver.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "drivers/drivers.hpp"
#include "drivers/metal/program.hpp"
#include "drivers/metal/queue.hpp"
#include "drivers/metal/translate.hpp"

namespace treadle::detail {
namespace metal {
namespace {

constexpr Unsigned gpu_family_apple_7 = 1007;
constexpr Unsigned gpu_family_metal_3 = 5001;

template <Selector Name>
std::int64_t number_of(Id device) {
  return static_cast<std::int64_t>(send<Name, Unsigned>(device));
}

Id buffer_of(Memory memory) { return static_cast<Id>(memory.handle); }

DeviceInfo describe_device(Id device) {
  const Size group = send<"maxThreadsPerThreadgroup", Size>(device);
  const auto threads = static_cast<std::int64_t>(group.width);
  // A thread's position in the grid has 32 bits on each axis.
  const std::int64_t groups = std::int64_t{UINT32_MAX} / threads;
  return {.kind = DeviceKind::metal,
          .name = text_of(send<"name", Id>(device)),
          .is_integrated = true,
          .missing_types = {float64},
          .memory = number_of<"recommendedMaxWorkingSetSize">(device),
          .limits = {.max_allocation_bytes = number_of<"maxBufferLength">(device),
                     .max_group_size = threads,
                     .max_group_count = {groups, groups, groups},
                     .shared_bytes = number_of<"maxThreadgroupMemoryLength">(device),
                     .subgroup_size = 32}};
}

class MetalDriver final : public gpu::Driver {
 public:
  explicit MetalDriver(Id device)
      : device_(retained(device)),
        info_(describe_device(device)),
        placeholder_(make_buffer(device, 32)) {}

  const DeviceInfo& info() const override { return info_; }
  /// Metal does not tell. Apple's GPUs have from 7 to 80 cores.
  int compute_units() const override { return 32; }
  /// That of the smallest.
  double watched_speed() const override { return 400e9; }
  bool is_tested() const override { return false; }

  DeviceLimits guaranteed_limits() const override {
    DeviceLimits limits = info_.limits;
    limits.max_allocation_bytes = std::int64_t{256} << 20;
    return limits;
  }

  std::optional<Memory> allocate(std::int64_t bytes) override {
    const AutoreleasePool pool;
    // Metal would promise more, and then swap or fail the work that uses it.
    if (number_of<"currentAllocatedSize">(device_.get()) + bytes > info_.memory) return {};
    Owned buffer = make_buffer(device_.get(), bytes);
    if (!buffer) return {};
    return Memory{.handle = buffer.release()};
  }

  void release(Memory memory, std::int64_t /*bytes*/) noexcept override {
    Release()(buffer_of(memory));
  }

  std::shared_ptr<Queue> create_queue() override {
    return std::make_shared<CommandQueue>(device_.get());
  }

  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    CommandQueue::of(queue).upload(buffer_of(to), offset, source, bytes);
  }

  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    queue.finish();
    const AutoreleasePool pool;
    if (bytes > 0) std::memcpy(destination, contents_of(buffer_of(from)) + offset, bytes);
  }

  std::string translate(const gpu::KernelSource& source) const override {
    return metal::translate(source);
  }

  // macOS keeps its own cache of compiled source, so nothing goes to the library's.
  std::string compiler_identity() const override { return {}; }
  std::unique_ptr<gpu::Program> compile(const gpu::KernelSource& source, const std::string& text,
                                        std::string& /*binary*/) override {
    return std::make_unique<Pipeline>(device_.get(), source, text);
  }
  std::unique_ptr<gpu::Program> load(const gpu::KernelSource& /*source*/,
                                     const std::string& /*binary*/) override {
    return nullptr;
  }

  void launch(Queue& queue, gpu::Program& program, const gpu::LaunchSize& size,
              std::span<const gpu::Argument> arguments) override {
    CommandQueue::of(queue).dispatch(size.seconds, [&](Id encoder) {
      static_cast<Pipeline&>(program).encode(encoder, size, arguments, placeholder_.get());
    });
  }

 private:
  Owned device_;
  DeviceInfo info_;
  Owned placeholder_;
};

bool is_recent_enough(Id device) {
  return send<"supportsFamily:", bool>(device, gpu_family_apple_7) &&
         send<"supportsFamily:", bool>(device, gpu_family_metal_3);
}

}  // namespace
}  // namespace metal

gpu::Drivers find_metal_devices() {
  using metal::Id;
  using metal::send;
  const metal::AutoreleasePool pool;
  const metal::Owned devices(metal::runtime().copy_all_devices());
  gpu::Drivers found;
  for (metal::Unsigned i = 0; i < send<"count", metal::Unsigned>(devices.get()); ++i) {
    Id device = send<"objectAtIndex:", Id>(devices.get(), i);
    if (metal::is_recent_enough(device)) {
      found.usable.push_back(std::make_unique<metal::MetalDriver>(device));
    } else {
      found.unusable.push_back({DeviceKind::metal, metal::text_of(send<"name", Id>(device)),
                                "the Metal driver needs Apple silicon, and macOS 13 or later"});
    }
  }
  return found;
}

}  // namespace treadle::detail
