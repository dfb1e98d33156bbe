// Sharing a device with other code. See also `from_blob`, `Stream::wrap` and
// docs/guide/embedding.md.
#pragma once

#include <cstdint>

#include "treadle/tensor.hpp"

namespace treadle {

/// The device of a `cl_command_queue`, in that queue's own context. A context that is new to the
/// library becomes one more device, and is retained for as long as the process runs.
TREADLE_API Device opencl_device(void* queue);

/// Where a tensor's first element is, as `from_blob` takes it.
struct NativeMemory {
  /// An address on the CPU and CUDA, and a `cl_mem` on OpenCL.
  void* pointer = nullptr;
  /// In elements. It is 0 unless `pointer` is a `cl_mem`.
  std::int64_t offset = 0;
};

/// Valid for as long as the tensor or a view of it lives. It does not wait for queued work.
TREADLE_API NativeMemory native_memory(const Tensor& tensor);

}  // namespace treadle
