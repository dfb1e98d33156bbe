// The caller's queues and buffers, which must be in the same context as the library's.
#pragma once

#include <atomic>

#include "drivers/opencl/description.hpp"
#include "runtime/interop.hpp"

namespace treadle::detail::opencl {

class OpenClInterop final : public Interop {
 public:
  /// `context` is null until the device is opened.
  OpenClInterop(const Description& device, const std::atomic<cl_context>& context)
      : device_(device), context_(context) {}

  bool can_wrap(void* queue) override;
  std::shared_ptr<Queue> wrap(void* queue) override;
  void* native_stream(Queue& queue) override;
  Borrowed borrow(void* buffer, Extent reach) override;

 private:
  const Description& device_;
  const std::atomic<cl_context>& context_;
};

cl_context context_of(cl_command_queue queue);
cl_device_id device_of(cl_command_queue queue);

}  // namespace treadle::detail::opencl
