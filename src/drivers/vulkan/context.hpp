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

  const Adapter& adapter;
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

/// Its buffers go with it. Only one thread at a time may record into them.
class CommandPool {
 public:
  explicit CommandPool(const Context& context);
  CommandPool(const CommandPool&) = delete;
  CommandPool& operator=(const CommandPool&) = delete;
  ~CommandPool();

  VkCommandBuffer allocate(VkCommandBufferLevel level);

 private:
  const Context& context_;
  VkCommandPool handle_ = VK_NULL_HANDLE;
};

/// A kernel in the device's own code.
class Pipeline {
 public:
  /// `cache` has what an earlier build of the same `spirv` left there, or is empty and is filled.
  /// `shared_bytes` is the value of specialisation constant 0.
  Pipeline(const Context& context, std::span<const std::uint32_t> spirv, std::string& cache,
           std::uint32_t shared_bytes);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  VkPipeline handle() const { return handle_; }

 private:
  const Context& context_;
  VkPipeline handle_ = VK_NULL_HANDLE;
};

}  // namespace treadle::detail::vulkan
