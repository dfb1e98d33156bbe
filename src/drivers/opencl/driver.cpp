// One OpenCL device: its buffers, programs and launches.
#include "gpu/driver.hpp"

#include <array>
#include <atomic>
#include <mutex>

#include "core/fail.hpp"
#include "drivers/drivers.hpp"
#include "drivers/opencl/description.hpp"
#include "drivers/opencl/hopper.hpp"
#include "drivers/opencl/interop.hpp"
#include "drivers/opencl/program.hpp"
#include "drivers/opencl/translate.hpp"
#include "drivers/ptx/cores.hpp"

namespace treadle::detail {
namespace opencl {
namespace {

/// Empty if the driver gives none. A caller's context may have more devices, which have no binary.
std::string binary_of(cl_program program) {
  const auto query = [&](cl_program_info question, auto answers) {
    return api().clGetProgramInfo(program, question, answers.size_bytes(), answers.data(),
                                  nullptr) == CL_SUCCESS;
  };
  cl_uint devices = 0;
  if (!query(CL_PROGRAM_NUM_DEVICES, std::span(&devices, 1)) || devices == 0) return {};
  std::vector<std::size_t> sizes(devices);
  if (!query(CL_PROGRAM_BINARY_SIZES, std::span(sizes))) return {};
  const auto built = std::ranges::max_element(sizes);
  std::string binary(*built, '\0');
  std::vector<char*> destinations(devices);
  destinations[built - sizes.begin()] = binary.data();
  return !binary.empty() && query(CL_PROGRAM_BINARIES, std::span(destinations)) ? binary
                                                                                : std::string();
}

bool is_shortage(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
         status == CL_OUT_OF_HOST_MEMORY;
}

std::string build_log_of(cl_program program, cl_device_id device) {
  try {
    return query_text(api().clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
  } catch (const Error&) {
    return "the driver gives no log";
  }
}

class OpenClDriver final : public gpu::Driver {
 public:
  explicit OpenClDriver(Description description) : description_(std::move(description)) {}
  /// In the caller's context.
  OpenClDriver(Description description, cl_context context) : OpenClDriver(std::move(description)) {
    check(api().clRetainContext(context), "retaining a context");
    open(Owned<cl_context>(context));
  }

  const DeviceInfo& info() const override { return description_.info; }
  int compute_units() const override { return description_.compute_units; }
  double launch_cycles() const override { return 13000; }
  double watched_speed() const override { return description_.watched_speed; }
  int thread_registers() const override { return description_.thread_registers; }
  bool is_tested() const override {
    return description_.nvidia_capability > 0 || info().is_software;
  }
  std::array<std::int64_t, 3> longest_group() const override { return description_.longest_group; }
  bool has_byte_dot() const override {
    return description_.nvidia_capability >= ptx::byte_dot_capability;
  }
  std::span<const gpu::MatrixCores> matrix_cores() const override { return matrix_cores_; }

  DeviceLimits guaranteed_limits() const override {
    return {.max_allocation_bytes = std::int64_t{128} << 20,
            .max_group_size = 1,
            .max_group_count = info().limits.max_group_count,
            .shared_bytes = 32 << 10,
            .subgroup_size = 1};
  }

  std::optional<Memory> allocate(std::int64_t bytes) override {
    // Some drivers promise more than the device has, and fail or swap once it is used.
    if (allocated_ + bytes > info().memory) return std::nullopt;
    cl_int status = CL_SUCCESS;
    Owned<cl_mem> buffer(
        api().clCreateBuffer(context(), CL_MEM_READ_WRITE, bytes, nullptr, &status));
    if (status == CL_SUCCESS) status = place_on_device(buffer.get());
    // A lost device says the same as a full one, but fails a wait too.
    if (status == CL_OUT_OF_RESOURCES) allocation_queue_->finish();
    if (is_shortage(status)) return std::nullopt;
    check(status, "allocating");
    allocated_ += bytes;
    return Memory{.handle = buffer.release()};
  }

  void release(Memory memory, std::int64_t bytes) noexcept override {
    api().clReleaseMemObject(buffer_of(memory));
    allocated_ -= bytes;
  }

  std::shared_ptr<Queue> create_queue() override {
    return std::make_shared<CommandQueue>(context(), description_);
  }

  Interop* interop() override { return &interop_; }

  void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
              std::int64_t bytes) override {
    if (bytes > 0) uploader_.upload(CommandQueue::of(queue), buffer_of(to), offset, source, bytes);
  }

  void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                std::int64_t bytes) override {
    if (bytes == 0) return queue.finish();
    check(api().clEnqueueReadBuffer(CommandQueue::of(queue).handle(), buffer_of(from), CL_TRUE,
                                    offset, bytes, destination, 0, nullptr, nullptr),
          "copying from the device");
  }

  std::string translate(const gpu::KernelSource& source) const override {
    return opencl::translate(source, description_);
  }

  std::string compiler_identity() const override { return description_.identity; }

  std::unique_ptr<gpu::Program> compile(const gpu::KernelSource& source, const std::string& text,
                                        std::string& binary) override {
    const char* start = text.c_str();
    cl_int status = CL_SUCCESS;
    Owned<cl_program> program(
        api().clCreateProgramWithSource(context(), 1, &start, nullptr, &status));
    check(status, "creating a program");
    status = api().clBuildProgram(program.get(), 1, &description_.device,
                                  build_options(source, description_).c_str(), nullptr, nullptr);
    Owned<cl_kernel> kernel;
    if (status == CL_SUCCESS)
      kernel.reset(api().clCreateKernel(program.get(), entry_point(source).c_str(), &status));
    if (is_shortage(status)) fail_with(status, "building a kernel");
    if (status == CL_INVALID_KERNEL_NAME) {
      fail<CompileError>("the source must define a __kernel function named {}", source.name);
    }
    if (status != CL_SUCCESS) {
      fail<CompileError>("opencl: kernel {} failed to build with {}:\n{}", source.name,
                         status_text(status),
                         with_named_lines(build_log_of(program.get(), description_.device), text));
    }
    binary = binary_of(program.get());
    if (text.find(hopper_comment) != std::string::npos) {
      binary = for_hopper(binary);
      if (auto rebuilt = load(source, binary)) return rebuilt;
      fail<CompileError>("opencl: kernel {} failed to build for sm_90a", source.name);
    }
    return std::make_unique<Kernel>(source, description_, std::move(program), std::move(kernel));
  }

  std::unique_ptr<gpu::Program> load(const gpu::KernelSource& source,
                                     const std::string& binary) override {
    Owned<cl_program> program =
        program_from(binary, context(), description_.device, build_options(source, description_));
    if (!program) return nullptr;
    cl_int status = CL_SUCCESS;
    Owned<cl_kernel> kernel(
        api().clCreateKernel(program.get(), entry_point(source).c_str(), &status));
    if (status != CL_SUCCESS) return nullptr;
    return std::make_unique<Kernel>(source, description_, std::move(program), std::move(kernel));
  }

  void launch(Queue& queue, gpu::Program& program, const gpu::LaunchSize& size,
              std::span<const gpu::Argument> arguments) override {
    static_cast<Kernel&>(program).enqueue(CommandQueue::of(queue), size, arguments);
    std::int64_t bytes = 0;
    for (const gpu::Argument& each : arguments) bytes += each.reach.last - each.reach.first;
    CommandQueue::of(queue).pace(bytes, size.seconds);
  }

 private:
  /// Made on first use, since a context takes time and memory even on a device that is only listed.
  cl_context context() {
    const std::scoped_lock lock(context_mutex_);
    if (context_ != nullptr) return context_;
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(description_.platform), 0};
    cl_int status = CL_SUCCESS;
    Owned<cl_context> context(api().clCreateContext(properties.data(), 1, &description_.device,
                                                    nullptr, nullptr, &status));
    check(status, "opening the device");
    open(std::move(context));
    return context_;
  }

  /// The context is kept for good, as the driver is.
  void open(Owned<cl_context> context) {
    allocation_queue_ = std::make_unique<CommandQueue>(context.get(), description_);
    matrix_cores_ = find_matrix_cores(description_, context.get(), allocation_queue_->handle());
    context_ = context.release();
  }

  /// A driver may find a buffer its memory only on first use, too late for the pool to make room.
  cl_int place_on_device(cl_mem buffer) {
    cl_command_queue queue = allocation_queue_->handle();
    const cl_int status = api().clEnqueueMigrateMemObjects(
        queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr);
    return status == CL_SUCCESS ? api().clFinish(queue) : status;
  }

  const Description description_;
  std::mutex context_mutex_;
  std::atomic<cl_context> context_ = nullptr;
  OpenClInterop interop_{description_, context_};
  std::unique_ptr<CommandQueue> allocation_queue_;
  /// Known once there is a context, and so before any call.
  std::vector<gpu::MatrixCores> matrix_cores_;
  std::atomic<std::int64_t> allocated_ = 0;
  Uploader uploader_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<gpu::Driver> opencl_driver_for(void* queue) {
  auto* handle = static_cast<cl_command_queue>(queue);
  std::vector<UnusableDevice> unusable;
  for (opencl::Description& description : opencl::describe_devices(unusable)) {
    if (description.device != opencl::device_of(handle)) continue;
    return std::make_unique<opencl::OpenClDriver>(std::move(description),
                                                  opencl::context_of(handle));
  }
  fail<DeviceError>("opencl_device: the queue's device must be one that devices() lists");
}

gpu::Drivers find_opencl_devices() {
  gpu::Drivers found;
  for (opencl::Description& description : opencl::describe_devices(found.unusable)) {
    found.usable.push_back(std::make_unique<opencl::OpenClDriver>(std::move(description)));
  }
  return found;
}

}  // namespace treadle::detail
