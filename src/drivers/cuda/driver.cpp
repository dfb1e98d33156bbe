// The CUDA driver. It shares each device's primary context with other libraries in the process.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "core/fail.hpp"
#include "drivers/cuda/compiler.hpp"
#include "drivers/cuda/interop.hpp"
#include "drivers/cuda/libraries/libraries.hpp"
#include "drivers/cuda/program.hpp"
#include "drivers/cuda/queue.hpp"
#include "drivers/cuda/recording.hpp"
#include "drivers/cuda/uploader.hpp"
#include "drivers/drivers.hpp"
#include "drivers/ptx/cores.hpp"
#include "drivers/vendors.hpp"

namespace treadle::detail {
namespace cuda {
namespace {

int driver_major() {
  int version = 0;
  check(api().driver_version(&version), "reading the driver's version");
  return version / 1000;
}

std::string name_of(int device) {
  std::array<char, 256> name{};
  check(api().device_name(name.data(), name.size() - 1, device), "reading the device's name");
  return name.data();
}

class CudaDriver final : public gpu::Driver {
 public:
  explicit CudaDriver(int device)
      : device_(device),
        units_(attribute(Attribute::multiprocessors)),
        compiler_(capability(), driver_major()),
        cores_(ptx::matrix_cores(capability(), compiler_.has_hopper_instructions())) {
    std::array<unsigned char, 16> uuid{};
    std::size_t memory = 0;
    check(api().device_uuid(uuid.data(), device), "reading the device's UUID");
    check(api().device_memory(&memory, device), "reading the device's memory");
    info_.kind = DeviceKind::cuda;
    info_.name = name_of(device);
    for (const unsigned char byte : uuid) info_.uuid += fmt::format("{:02x}", byte);
    info_.is_integrated = attribute(Attribute::integrated) != 0;
    info_.has_unified_addresses = true;
    info_.memory = static_cast<std::int64_t>(memory);
    info_.limits = {info_.memory,
                    attribute(Attribute::max_threads_per_block),
                    {attribute(Attribute::max_grid_x), attribute(Attribute::max_grid_y),
                     attribute(Attribute::max_grid_z)},
                    attribute(Attribute::max_shared_per_block),
                    attribute(Attribute::warp_size)};
    most_shared_bytes_ = std::max<std::int64_t>(attribute(Attribute::max_shared_on_request),
                                                info_.limits.shared_bytes);
  }

  const DeviceInfo& info() const override { return info_; }
  int compute_units() const override { return units_; }
  double watched_speed() const override {
    return attribute(Attribute::has_time_limit) != 0 ? units_ * nvidia_unit_speed : 0;
  }
  bool is_tested() const override { return true; }
  /// Every CUDA device has the same launch limits.
  DeviceLimits guaranteed_limits() const override { return info_.limits; }
  std::int64_t most_shared_bytes() const override { return most_shared_bytes_; }
  std::array<std::int64_t, 3> longest_group() const override { return {1024, 1024, 64}; }
  bool has_byte_dot() const override { return has_byte_dot_; }
  std::span<const gpu::MatrixCores> matrix_cores() const override { return cores_; }
  std::unique_ptr<gpu::LibraryRoutine> find_routine(const Call& call) override {
    return libraries_.find_routine(call, context(), compiler_.newest_toolkit());
  }

  std::optional<Memory> allocate(std::int64_t bytes) override {
    const ContextScope scope(context());
    Address address = 0;
    const Status status = api().allocate(&address, bytes);
    if (status == status_out_of_memory) return std::nullopt;
    check(status, "allocating");
    return Memory{address};
  }

  /// Its handle is its address on the host.
  std::optional<Memory> allocate_for_host(std::int64_t bytes) override {
    constexpr unsigned mapped_to_device = 2;
    const ContextScope scope(context());
    void* pinned = nullptr;
    if (api().allocate_pinned(&pinned, bytes, mapped_to_device) != 0) return allocate(bytes);
    return Memory{reinterpret_cast<Address>(pinned), pinned};
  }

  void release(Memory memory, std::int64_t /*bytes*/) noexcept override {
    const ContextScope scope(context_);
    api().release(memory.address);
  }

  std::shared_ptr<Queue> create_queue() override { return std::make_shared<CudaQueue>(context()); }

  void finish_foreign_work() override { interop_.all_work()->finish(); }
  Interop* interop() override { return &interop_; }

  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    if (to.handle != nullptr) {
      queue.finish();
      std::memcpy(static_cast<std::byte*>(to.handle) + offset, source, bytes);
      return;
    }
    const ContextScope scope(context());
    uploader_.upload(queue, to.address + offset, source, bytes);
  }

  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    if (from.handle != nullptr) {
      queue.finish();
      std::memcpy(destination, static_cast<const std::byte*>(from.handle) + offset, bytes);
      return;
    }
    const ContextScope scope(context());
    check(api().download(destination, from.address + offset, bytes, CudaQueue::stream_of(queue)),
          "downloading");
    queue.finish();
  }

  std::string translate(const gpu::KernelSource& source) const override {
    return cuda::translate(source);
  }
  std::string compiler_identity() const override { return compiler_.identity(); }

  std::unique_ptr<gpu::Program> compile(const gpu::KernelSource& source, const std::string& text,
                                        std::string& binary) override {
    binary = compiler_.compile(source.name, text);
    return load_or_throw(source, binary);
  }

  std::unique_ptr<gpu::Program> load(const gpu::KernelSource& source,
                                     const std::string& binary) override {
    try {
      return load_or_throw(source, binary);
    } catch (const DeviceError&) {
      return nullptr;
    }
  }

  void launch(Queue& queue, gpu::Program& program, const gpu::LaunchSize& size,
              std::span<const gpu::Argument> arguments) override {
    const ContextScope scope(context_);
    Parameters parameters(arguments);
    const auto& kernel = static_cast<CudaProgram&>(program);
    const KernelNode node = kernel.node(size, parameters);
    if (kernel.starts_early) {
      static constexpr EarlyStart early;
      const LaunchConfig config{
          node.grid, node.block, node.shared_bytes, CudaQueue::stream_of(queue), &early, 1};
      check(api().launch_early(&config, node.function, node.parameters, nullptr),
            "launching a kernel");
    } else {
      check(api().launch(node.function, node.grid[0], node.grid[1], node.grid[2], node.block[0],
                         node.block[1], node.block[2], node.shared_bytes,
                         CudaQueue::stream_of(queue), node.parameters, nullptr),
            "launching a kernel");
    }
    static_cast<CudaQueue&>(queue).pace(size.seconds);
  }

  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Launch> launches) override {
    return std::make_unique<CudaRecording>(context(), launches);
  }

 private:
  int attribute(Attribute which) const {
    int value = 0;
    check(api().device_attribute(&value, which, device_), "reading the device's limits");
    return value;
  }

  int capability() const {
    return attribute(Attribute::capability_major) * 10 + attribute(Attribute::capability_minor);
  }

  /// Retained on first use, since a context costs time and memory that listing devices should not.
  Handle context() {
    if (Handle known = context_) return known;
    // A device that is too full now may open later. Threads that race get the same context.
    Handle opened = nullptr;
    check(api().retain_primary_context(&opened, device_), "opening the device");
    return context_ = opened;
  }

  std::unique_ptr<gpu::Program> load_or_throw(const gpu::KernelSource& source,
                                              const std::string& binary) {
    const ContextScope scope(context());
    auto program = std::make_unique<CudaProgram>(source, binary, most_shared_bytes_);
    program->starts_early =
        source.native.empty() && compiler_.makes_kernels_wait() && api().launch_early != nullptr;
    return program;
  }

  int device_;
  int units_;
  Compiler compiler_;
  std::vector<gpu::MatrixCores> cores_;
  VendorLibraries libraries_;
  DeviceInfo info_;
  std::int64_t most_shared_bytes_ = 0;
  bool has_byte_dot_ = capability() >= ptx::byte_dot_capability;
  std::atomic<Handle> context_ = nullptr;
  CudaInterop interop_{device_, [this] { return context(); }};
  Uploader uploader_;
};

}  // namespace
}  // namespace cuda

gpu::Drivers find_cuda_devices() {
  int count = 0;
  cuda::check(cuda::api().device_count(&count), "counting devices");
  gpu::Drivers found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::string name = fmt::format("device {}", ordinal);
    try {
      int device = 0;
      cuda::check(cuda::api().device(&device, ordinal), "finding a device");
      name = cuda::name_of(device);
      found.usable.push_back(std::make_unique<cuda::CudaDriver>(device));
    } catch (const Error& error) {
      found.unusable.push_back({DeviceKind::cuda, name, error.what()});
    }
  }
  return found;
}

}  // namespace treadle::detail
