#include "drivers/vulkan/program.hpp"

#include <cstring>

#include "core/fail.hpp"

namespace treadle::detail::vulkan {

VulkanProgram::VulkanProgram(Context& context, const gpu::KernelSource& source,
                             ParameterLayout layout, std::span<const std::uint32_t> spirv,
                             std::string& cache)
    : context_(context), layout_(std::move(layout)) {
  // A Vulkan driver need not check these, and may do anything.
  if (needs_descriptors(spirv)) {
    throw CompileError("buffers must be buffer references in the push constants, got a binding");
  }
  fixed_shared_bytes = fixed_shared_bytes_of(spirv);
  if (const std::int64_t most = context.adapter.info.limits.shared_bytes;
      fixed_shared_bytes > most) {
    fail<CompileError>("shared arrays can have at most {} bytes, got {}", most, fixed_shared_bytes);
  }
  pipeline_ = std::make_shared<Pipeline>(context, spirv, cache, 1);
  if (source.may_take_shared_bytes()) spirv_.assign(spirv.begin(), spirv.end());
}

const std::shared_ptr<Pipeline>& VulkanProgram::pipeline_for(std::int64_t shared_bytes) {
  if (shared_bytes == 0 || spirv_.empty()) return pipeline_;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Pipeline>& pipeline = sized_pipelines_[shared_bytes];
  if (!pipeline) {
    std::string cache;
    pipeline = std::make_shared<Pipeline>(context_, spirv_, cache,
                                          static_cast<std::uint32_t>(shared_bytes));
    has_run = false;
  }
  return pipeline;
}

Dispatch VulkanProgram::bind(const gpu::LaunchSize& size, std::span<const gpu::Argument> arguments,
                             PackedArguments& packed) {
  auto& [pushed, accesses] = packed;
  Heap::Loan spilled;
  if (layout_.spilled_bytes > 0) {
    spilled = context_.parameters.borrow(layout_.spilled_bytes);
    const std::uint64_t address = place_of(spilled).address;
    std::memcpy(pushed.data(), &address, sizeof address);
  }
  std::size_t buffers = 0;
  for (std::size_t i = 0; i < layout_.slots.size(); ++i) {
    const ParameterLayout::Slot& slot = layout_.slots[i];
    const gpu::Argument& argument = arguments[i];
    std::uint64_t value = argument.value;
    if (slot.kind != gpu::Parameter::Kind::scalar) {
      value += argument.memory.address;
      const Access access{value + argument.reach.first, value + argument.reach.last,
                          slot.kind == gpu::Parameter::Kind::output};
      if (buffers == accesses.size()) {
        accesses.back() = {std::min(access.first, accesses.back().first),
                           std::max(access.last, accesses.back().last), true};
      } else if (access.first < access.last) {
        accesses[buffers++] = access;
      }
    }
    std::byte* block = slot.is_spilled ? place_of(spilled).mapped() : pushed.data();
    std::memcpy(block + slot.offset, &value, slot.bytes);
  }
  const auto groups = [&](int axis) { return static_cast<std::uint32_t>(size.groups[axis]); };
  return {pipeline_for(size.shared_bytes),
          {groups(0), groups(1), groups(2)},
          {pushed.data(), layout_.pushed_bytes},
          {accesses.data(), buffers},
          std::move(spilled),
          size.seconds};
}

}  // namespace treadle::detail::vulkan
