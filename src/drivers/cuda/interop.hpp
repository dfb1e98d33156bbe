// The caller's streams and memory in a device's primary context.
#pragma once

#include "drivers/cuda/api.hpp"
#include "platform/lazy.hpp"
#include "runtime/interop.hpp"

namespace treadle::detail::cuda {

class CudaInterop final : public Interop {
 public:
  /// `context` opens the device on first use.
  CudaInterop(int device, std::function<Handle()> context)
      : device_(device), context_(std::move(context)) {}

  std::optional<int> native_index() const override { return device_; }
  bool can_wrap(void* stream) override;
  std::shared_ptr<Queue> wrap(void* stream) override;
  void unwrap(Queue& queue) noexcept override;
  void* native_stream(Queue& queue) override;
  Borrowed borrow(void* pointer, Extent reach) override;
  std::shared_ptr<Queue> all_work() override;

 private:
  int device_;
  std::function<Handle()> context_;
  Lazy<std::shared_ptr<Queue>> all_work_;
};

}  // namespace treadle::detail::cuda
