// The CUDA driver. It shares each device's primary context with other libraries in the process.
#include <array>
#include <mutex>

#include "core/fail.hpp"
#include "core/platform.hpp"
#include "drivers/cuda/api.hpp"
#include "drivers/cuda/compiler.hpp"
#include "drivers/drivers.hpp"

namespace treadle::detail {
namespace cuda {
namespace {

using Owned = std::unique_ptr<void, Status (*)(Handle)>;

/// Makes a context current, and afterwards puts back another library's if there was one.
class ContextScope {
 public:
  explicit ContextScope(Handle context) noexcept {
    api().current_context(&previous_);
    if (previous_ == context) {
      previous_ = nullptr;
    } else {
      api().set_context(context);  // a failure shows in the call that follows
    }
  }
  ~ContextScope() {
    if (previous_ != nullptr) api().set_context(previous_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Handle previous_ = nullptr;
};

class CudaTimestamp final : public Timestamp {
 public:
  explicit CudaTimestamp(Handle stream) {
    Handle event = nullptr;
    check(api().create_event(&event, 0), "creating an event");
    event_.reset(event);
    check(api().record_event(event, stream), "recording an event");
  }

  double seconds_since(const Timestamp& earlier) const override {
    float milliseconds = 0;
    check(api().milliseconds_between(
              &milliseconds, static_cast<const CudaTimestamp&>(earlier).event_.get(), event_.get()),
          "reading an event's time");
    return milliseconds * 1e-3;
  }

 private:
  Owned event_{nullptr, api().destroy_event};
};

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(Handle context) : context_(context) {
    const ContextScope scope(context_);
    check(api().create_event(&event_, event_without_timing), "creating an event");
    const Status status = api().create_stream(&stream_, stream_non_blocking);
    if (status != 0) api().destroy_event(event_);
    check(status, "creating a stream");
  }
  ~CudaQueue() override {
    if (process_id() != owner_) return;
    const ContextScope scope(context_);
    api().destroy_event(event_);
    api().destroy_stream(stream_);
  }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  void wait_for(Queue& other) override {
    // If another thread records the event again in between, the wait only covers more.
    auto& earlier = static_cast<CudaQueue&>(other);
    const ContextScope scope(context_);
    check(api().record_event(earlier.event_, earlier.stream_), "recording an event");
    check(api().wait_for_event(stream_, earlier.event_, 0), "ordering two streams");
  }

  void finish() override {
    const ContextScope scope(context_);
    check(api().synchronize_stream(stream_), "waiting for a stream");
  }

  std::unique_ptr<Timestamp> mark_time() override {
    const ContextScope scope(context_);
    return std::make_unique<CudaTimestamp>(stream_);
  }

  static Handle stream_of(Queue& queue) { return static_cast<CudaQueue&>(queue).stream_; }

 private:
  Handle context_;
  Handle stream_ = nullptr;
  Handle event_ = nullptr;
  std::int64_t owner_ = process_id();
};

struct CudaProgram final : gpu::Program {
  Handle function = nullptr;
  unsigned group_size = 1;
};

/// A kernel's arguments as the driver takes them.
class Parameters {
 public:
  explicit Parameters(std::span<const gpu::Argument> arguments)
      : values_(arguments.size()), pointers_(arguments.size()) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      // A scalar has no memory, so one sum gives every argument's bits.
      values_[i] = arguments[i].memory.address + arguments[i].value;
      pointers_[i] = &values_[i];
    }
  }
  void** pointers() { return pointers_.data(); }

 private:
  std::vector<std::uint64_t> values_;
  std::vector<void*> pointers_;
};

/// A graph that is one chain of kernels.
class CudaRecording final : public gpu::Recording {
 public:
  CudaRecording(Handle context, std::span<const gpu::Launch> launches) : context_(context) {
    const ContextScope scope(context_);
    Handle graph = nullptr;
    check(api().create_graph(&graph, 0), "creating a graph");
    const Owned owner(graph, api().destroy_graph);
    Handle last = nullptr;
    for (const gpu::Launch& launch : launches) {
      const auto& kernel = static_cast<CudaProgram&>(*launch.program);
      Parameters parameters(launch.arguments);
      const KernelNode node{kernel.function,           {static_cast<unsigned>(launch.groups), 1, 1},
                            {kernel.group_size, 1, 1}, 0,
                            parameters.pointers(),     nullptr};
      Handle previous = last;
      check(api().add_kernel_node(&last, graph, &previous, previous != nullptr ? 1 : 0, &node),
            "adding a kernel to a graph");
    }
    Handle instance = nullptr;
    check(api().instantiate_graph(&instance, graph, 0), "finishing a graph");
    instance_.reset(instance);
  }

  void replay(Queue& queue) override {
    const ContextScope scope(context_);
    check(api().launch_instance(instance_.get(), CudaQueue::stream_of(queue)), "launching a graph");
  }

 private:
  Handle context_;
  Owned instance_{nullptr, api().destroy_instance};
};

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
        compiler_(
            attribute(Attribute::capability_major) * 10 + attribute(Attribute::capability_minor),
            driver_major()) {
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
  }

  const DeviceInfo& info() const override { return info_; }
  int compute_units() const override { return units_; }
  /// Every CUDA device has the same launch limits.
  DeviceLimits guaranteed_limits() const override { return info_.limits; }

  std::optional<Memory> allocate(std::int64_t bytes) override {
    const ContextScope scope(context());
    Address address = 0;
    const Status status = api().allocate(&address, bytes);
    if (status == status_out_of_memory) return std::nullopt;
    check(status, "allocating");
    return Memory{address};
  }

  void release(Memory memory, std::int64_t /*bytes*/) noexcept override {
    const ContextScope scope(context_);
    api().release(memory.address);
  }

  std::shared_ptr<Queue> create_queue() override { return std::make_shared<CudaQueue>(context()); }

  void finish_foreign_work() override {
    const ContextScope scope(context());
    check(api().synchronize_context(), "waiting for the device");
  }

  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    const ContextScope scope(context());
    check(api().upload(to.address + offset, source, bytes, CudaQueue::stream_of(queue)),
          "uploading");
    // The driver has staged ordinary memory by now, but reads pinned memory only later.
    unsigned memory_type = 0;
    void* answer = &memory_type;
    api().pointer_attributes(1, &pointer_memory_type, &answer, reinterpret_cast<Address>(source));
    if (memory_type != 0) queue.finish();
  }

  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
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

  void launch(Queue& queue, gpu::Program& program, std::int64_t groups,
              std::span<const gpu::Argument> arguments) override {
    Parameters parameters(arguments);
    const auto& kernel = static_cast<CudaProgram&>(program);
    const ContextScope scope(context());
    check(api().launch(kernel.function, static_cast<unsigned>(groups), 1, 1, kernel.group_size, 1,
                       1, 0, CudaQueue::stream_of(queue), parameters.pointers(), nullptr),
          "launching a kernel");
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

  /// Retained on first use, since a context costs time and memory that listing devices should not.
  Handle context() {
    std::call_once(context_once_,
                   [&] { context_status_ = api().retain_primary_context(&context_, device_); });
    check(context_status_, "opening the device");
    return context_;
  }

  std::unique_ptr<gpu::Program> load_or_throw(const gpu::KernelSource& source,
                                              const std::string& binary) {
    const ContextScope scope(context());
    Handle module = nullptr;
    auto program = std::make_unique<CudaProgram>();
    program->group_size = source.group_size;
    check(api().load_module(&module, binary.c_str()), "loading a kernel");
    check(api().module_function(&program->function, module, source.name.c_str()),
          "finding a kernel");
    return program;
  }

  int device_;
  int units_;
  Compiler compiler_;
  DeviceInfo info_;
  std::once_flag context_once_;
  Status context_status_ = 0;
  Handle context_ = nullptr;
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
