// A built kernel, and the packing of its arguments.
#pragma once

#include <array>
#include <atomic>

#include "drivers/vulkan/commands.hpp"
#include "drivers/vulkan/translate.hpp"

namespace treadle::detail::vulkan {

/// Room for one launch's values, small enough for the stack.
struct PackedArguments {
  std::array<std::byte, most_push_bytes> pushed;
  /// The last covers any further buffers too, which can only add barriers.
  std::array<Access, 16> accesses;
};

class VulkanProgram final : public gpu::Program {
 public:
  VulkanProgram(Context& context, ParameterLayout layout, std::span<const std::uint32_t> spirv,
                std::string& cache)
      : context_(context),
        layout_(std::move(layout)),
        pipeline_(std::make_shared<Pipeline>(context, spirv, cache)) {}

  /// The result points into `packed`.
  Dispatch bind(std::int64_t groups, std::span<const gpu::Argument> arguments,
                PackedArguments& packed) const;

  std::atomic<bool> has_run = false;

 private:
  Context& context_;
  ParameterLayout layout_;
  std::shared_ptr<Pipeline> pipeline_;
};

}  // namespace treadle::detail::vulkan
