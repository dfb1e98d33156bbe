// A CUDA stream.
#pragma once

#include "core/platform.hpp"
#include "drivers/cuda/api.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::cuda {

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(Handle context);
  ~CudaQueue() override;
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  void wait_for(Queue& other) override;
  void finish() override;
  std::unique_ptr<Timestamp> mark_time() override;

  static Handle stream_of(Queue& queue) { return static_cast<CudaQueue&>(queue).stream_; }

 private:
  Handle context_;
  Handle stream_ = nullptr;
  Handle event_ = nullptr;
  std::int64_t owner_ = process_id();
};

}  // namespace treadle::detail::cuda
