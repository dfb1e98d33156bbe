#include "drivers/vulkan/program.hpp"

#include <cstring>

namespace treadle::detail::vulkan {

Dispatch VulkanProgram::bind(std::int64_t groups, std::span<const gpu::Argument> arguments,
                             PackedArguments& packed) const {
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
  return {pipeline_,
          static_cast<std::uint32_t>(groups),
          {pushed.data(), layout_.pushed_bytes},
          {accesses.data(), buffers},
          std::move(spilled)};
}

}  // namespace treadle::detail::vulkan
