// An opened device, and what all of its queues and kernels share. It is never destroyed.
#pragma once

#include <deque>
#include <mutex>
#include <span>

#include "drivers/vulkan/heap.hpp"

namespace treadle::detail::vulkan {

struct HardwareQueue {
  VkQueue handle = VK_NULL_HANDLE;
  std::mutex mutex;
};

struct Context {
  explicit Context(const Adapter& adapter);

  VkDevice device;
  DeviceFunctions api;
  std::deque<HardwareQueue> queues;
  /// Every kernel has the same: push constants, and no descriptors.
  VkPipelineLayout layout = VK_NULL_HANDLE;
  Heap tensors;
  Heap staging;
  /// For the parameters that do not fit in push constants.
  Heap parameters;
};

/// A kernel in the device's own code.
class Pipeline {
 public:
  /// `cache` has what an earlier build of the same `spirv` left there, or is empty and is filled.
  Pipeline(const Context& context, std::span<const std::uint32_t> spirv, std::string& cache);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  VkPipeline handle() const { return handle_; }

 private:
  const Context& context_;
  VkPipeline handle_ = VK_NULL_HANDLE;
};

}  // namespace treadle::detail::vulkan
