#include "drivers/opencl/interop.hpp"

#include "core/fail.hpp"
#include "drivers/opencl/queue.hpp"

namespace treadle::detail::opencl {
namespace {

/// Kernels read four elements at once, and take a buffer's start to be aligned for that.
constexpr std::uintptr_t least_alignment = 32;

template <class T, class Query, class Subject>
T property(Query query, Subject subject, cl_uint name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  check(query(subject, name, sizeof value, &value, nullptr), "looking at the caller's object");
  return value;
}

}  // namespace

cl_context context_of(cl_command_queue queue) {
  return property<cl_context>(api().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
}

cl_device_id device_of(cl_command_queue queue) {
  return property<cl_device_id>(api().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
}

bool OpenClInterop::can_wrap(void* queue) {
  auto* handle = static_cast<cl_command_queue>(queue);
  return context_of(handle) == context_ && device_of(handle) == device_.device;
}

std::shared_ptr<Queue> OpenClInterop::wrap(void* queue) {
  if (queue == nullptr) fail<ArgumentError>("Stream.wrap: an OpenCL queue must not be null");
  if (!can_wrap(queue)) {
    fail<ArgumentError>(
        "Stream.wrap: the queue must be on this device and in its context; opencl_device(queue) "
        "gives the device for any queue");
  }
  auto* handle = static_cast<cl_command_queue>(queue);
  const auto properties = property<cl_command_queue_properties>(api().clGetCommandQueueInfo, handle,
                                                                CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail<ArgumentError>("Stream.wrap: the queue must run in order, got an out-of-order one");
  }
  return std::make_shared<CommandQueue>(handle, device_);
}

void* OpenClInterop::native_stream(Queue& queue) { return CommandQueue::of(queue).handle(); }

Borrowed OpenClInterop::borrow(void* buffer, Extent reach) {
  auto* handle = static_cast<cl_mem>(buffer);
  const auto query = api().clGetMemObjectInfo;
  if (property<cl_context>(query, handle, CL_MEM_CONTEXT) != context_) {
    fail<ArgumentError>(
        "from_blob: the buffer must be in this device's context; opencl_device(queue) gives the "
        "device for any context");
  }
  const auto flags = property<cl_mem_flags>(query, handle, CL_MEM_FLAGS);
  if (property<cl_mem_object_type>(query, handle, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER ||
      (flags & CL_MEM_WRITE_ONLY) != 0) {
    fail<ArgumentError>("from_blob: a cl_mem must be a buffer that kernels may read");
  }
  const auto size = static_cast<std::int64_t>(property<std::size_t>(query, handle, CL_MEM_SIZE));
  if (reach.first < 0 || reach.last > size) {
    fail<ShapeError>("from_blob: the view must lie in the buffer's {} bytes, got bytes {} to {}",
                     size, reach.first, reach.last);
  }
  const auto host = property<std::uintptr_t>(query, handle, CL_MEM_HOST_PTR);
  if (host % least_alignment != 0) {
    fail<ArgumentError>("from_blob: a buffer's host memory must be aligned to {} bytes, got {:#x}",
                        least_alignment, host);
  }
  // A sub-buffer is reached through its parent, so that their overlap is seen.
  const auto origin =
      static_cast<std::int64_t>(property<std::size_t>(query, handle, CL_MEM_OFFSET));
  if (auto* parent = property<cl_mem>(query, handle, CL_MEM_ASSOCIATED_MEMOBJECT)) handle = parent;
  check(api().clRetainMemObject(handle), "retaining a buffer");
  return {
      {.handle = handle}, (flags & CL_MEM_READ_ONLY) != 0, [handle] { Release()(handle); }, origin};
}

}  // namespace treadle::detail::opencl
