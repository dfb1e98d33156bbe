#pragma once

#include "drivers/cuda/context.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::cuda {

/// A graph that is one chain of kernels.
class CudaRecording final : public gpu::Recording {
 public:
  CudaRecording(Handle context, std::span<const gpu::Launch> launches);

  void replay(Queue& queue) override;

 private:
  Handle context_;
  double seconds_ = 0;
  Owned instance_{nullptr, api().destroy_instance};
};

}  // namespace treadle::detail::cuda
