#include "drivers/opencl/program.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace treadle::detail::opencl {

Owned<cl_program> program_from(const std::string& binary, cl_context context, cl_device_id device,
                               const std::string& options) {
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(
      api().clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, &status));
  if (status == CL_SUCCESS)
    status = api().clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  return status == CL_SUCCESS ? std::move(program) : nullptr;
}

Kernel::Kernel(const gpu::KernelSource& source, const Description& device,
               Owned<cl_program> program, Owned<cl_kernel> kernel)
    : program_(std::move(program)), kernel_(std::move(kernel)) {
  std::copy(source.group.begin(), source.group.end(), group_.begin());
  const int offset_bytes = source.native.empty() ? 8 : 0;
  cl_uint expected = 0;
  for (const gpu::Parameter& parameter : source.parameters) {
    const bool is_buffer = parameter.kind != gpu::Parameter::Kind::scalar;
    slots_.push_back({.is_buffer = is_buffer, .bytes = is_buffer ? offset_bytes : parameter.bytes});
    expected += is_buffer && offset_bytes > 0 ? 2 : 1;
  }
  cl_uint count = 0;
  check(api().clGetKernelInfo(kernel_.get(), CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr),
        "counting a kernel's parameters");
  takes_shared_bytes_ = count == expected + 1;
  if (count != expected && !takes_shared_bytes_) {
    fail<CompileError>("{} must have the {} parameters that were declared, got {}", source.name,
                       expected, count);
  }
  cl_ulong bytes = 0;
  check(api().clGetKernelWorkGroupInfo(kernel_.get(), device.device, CL_KERNEL_LOCAL_MEM_SIZE,
                                       sizeof bytes, &bytes, nullptr),
        "reading a kernel's needs");
  fixed_shared_bytes = static_cast<std::int64_t>(bytes);
  // NVIDIA's driver answers 256 for kernels that run in groups of 1,024.
  if (device.nvidia_capability > 0) return;
  std::size_t threads = 0;
  check(api().clGetKernelWorkGroupInfo(kernel_.get(), device.device, CL_KERNEL_WORK_GROUP_SIZE,
                                       sizeof threads, &threads, nullptr),
        "reading a kernel's needs");
  most_threads = std::max<std::int64_t>(static_cast<std::int64_t>(threads), 1);
}

void Kernel::enqueue(CommandQueue& queue, const gpu::LaunchSize& size,
                     std::span<const gpu::Argument> arguments) {
  const Api& cl = api();
  const std::scoped_lock lock(mutex_);
  cl_uint index = 0;
  const auto set = [&](std::size_t bytes, const void* value) {
    check(cl.clSetKernelArg(kernel_.get(), index, bytes, value), "setting a kernel's argument");
  };
  for (std::size_t i = 0; i < slots_.size(); ++i, ++index) {
    Slot& slot = slots_[i];
    const gpu::Argument& argument = arguments[i];
    if (slot.is_buffer) {  // set every time, as a new buffer can have a released one's handle
      cl_mem buffer = buffer_of(argument.memory);
      set(sizeof(cl_mem), &buffer);
      if (slot.bytes == 0) continue;
      ++index;
    }
    if (slot.value == argument.value) continue;
    set(slot.bytes, &argument.value);
    slot.value = argument.value;
  }
  // OpenCL refuses a size of zero.
  if (takes_shared_bytes_) set(std::max<std::size_t>(size.shared_bytes, 1), nullptr);
  std::array<std::size_t, 3> threads{};
  for (std::size_t axis = 0; axis < 3; ++axis) threads[axis] = size.groups[axis] * group_[axis];
  check(cl.clEnqueueNDRangeKernel(queue.handle(), kernel_.get(), 3, nullptr, threads.data(),
                                  group_.data(), 0, nullptr, nullptr),
        "launching a kernel");
}

}  // namespace treadle::detail::opencl
