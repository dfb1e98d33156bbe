// A built kernel, and the packing of its arguments.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "drivers/vulkan/commands.hpp"
#include "drivers/vulkan/shaders/translate.hpp"

namespace treadle::detail::vulkan {

/// Room for one launch's values, small enough for the stack.
struct PackedArguments {
  std::array<std::byte, most_push_bytes> pushed;
  /// The last covers any further buffers too, which can only add barriers.
  std::array<Access, 16> accesses;
};

class VulkanProgram final : public gpu::Program {
 public:
  VulkanProgram(Context& context, const gpu::KernelSource& source, ParameterLayout layout,
                std::span<const std::uint32_t> spirv, std::string& cache);

  /// The result points into `packed`.
  Dispatch bind(const gpu::LaunchSize& size, std::span<const gpu::Argument> arguments,
                PackedArguments& packed);

  std::atomic<bool> has_run = false;

 private:
  /// Vulkan fixes an array's size when it builds a pipeline, so each size has its own.
  const std::shared_ptr<Pipeline>& pipeline_for(std::int64_t shared_bytes);

  Context& context_;
  ParameterLayout layout_;
  std::shared_ptr<Pipeline> pipeline_;
  /// Kept only if launches may size its shared memory.
  std::vector<std::uint32_t> spirv_;
  std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<Pipeline>> sized_pipelines_;
};

}  // namespace treadle::detail::vulkan
