#include "drivers/vulkan/heap.hpp"

#include <bit>

#include "core/fail.hpp"

namespace treadle::detail::vulkan {
namespace {

constexpr std::int64_t block_alignment = 256;

std::int64_t padded(std::int64_t bytes) {
  return (std::max<std::int64_t>(bytes, 1) + block_alignment - 1) & -block_alignment;
}

std::optional<Memory> carve(Slab& slab, std::int64_t bytes) {
  if (slab.bytes - slab.bytes_in_use < bytes) return std::nullopt;
  const auto gap = std::find_if(slab.gaps.begin(), slab.gaps.end(),
                                [&](const auto& candidate) { return candidate.second >= bytes; });
  if (gap == slab.gaps.end()) return std::nullopt;
  // Taking the gap's end leaves its key as it is.
  gap->second -= bytes;
  const Memory memory{slab.address + gap->first + gap->second, &slab};
  if (gap->second == 0) slab.gaps.erase(gap);
  slab.bytes_in_use += bytes;
  return memory;
}

void add_gap(Slab& slab, std::int64_t offset, std::int64_t bytes) {
  slab.bytes_in_use -= bytes;
  auto next = slab.gaps.lower_bound(offset);
  if (next != slab.gaps.end() && next->first == offset + bytes) {
    bytes += next->second;
    next = slab.gaps.erase(next);
  }
  if (next != slab.gaps.begin()) {
    const auto previous = std::prev(next);
    if (previous->first + previous->second == offset) {
      previous->second += bytes;
      return;
    }
  }
  try {
    slab.gaps.emplace_hint(next, offset, bytes);
  } catch (const std::bad_alloc&) {  // the gap stays unused until the slab is freed
  }
}

}  // namespace

std::optional<Memory> Heap::allocate(std::int64_t bytes) {
  bytes = padded(bytes);
  const std::scoped_lock lock(mutex_);
  if (bytes <= policy_.slab_bytes / 2) {
    for (Slab& slab : slabs_) {
      if (const auto memory = carve(slab, bytes)) return memory;
    }
    if (Slab* slab = add_slab(policy_.slab_bytes)) return carve(*slab, bytes);
  }
  Slab* dedicated = add_slab(bytes);
  return dedicated != nullptr ? carve(*dedicated, bytes) : std::nullopt;
}

void Heap::release(Memory memory, std::int64_t bytes) noexcept {
  const Place place(memory);
  Slab& slab = *place.slab;
  const std::scoped_lock lock(mutex_);
  add_gap(slab, static_cast<std::int64_t>(place.offset()), padded(bytes));
  if (slab.bytes_in_use > 0 || held_bytes_ <= policy_.kept_bytes) return;
  held_bytes_ -= slab.bytes;
  destroy(slab);
  slabs_.remove_if([&](const Slab& other) { return &other == place.slab; });
}

Heap::Loan Heap::borrow(std::int64_t bytes) {
  const std::optional<Memory> memory = allocate(bytes);
  if (!memory) fail<OutOfMemory>("vulkan: cannot allocate {} bytes that the host can reach", bytes);
  return {memory->handle, Return{this, memory->address, bytes}};
}

Slab* Heap::add_slab(std::int64_t bytes) {
  for (const MemoryType& type : types_) {
    if (Slab* slab = add_slab(bytes, type)) return slab;
  }
  return nullptr;
}

Slab* Heap::add_slab(std::int64_t bytes, const MemoryType& type) {
  // Some drivers promise more than they have, and fail only when it is used.
  std::int64_t room = type.heap_bytes;
  for (const Slab& other : slabs_) room -= other.type.heap == type.heap ? other.bytes : 0;
  if (bytes > room) return nullptr;
  std::list<Slab> added(1);
  Slab& slab = added.front();
  slab.type = type;
  slab.bytes = bytes;
  slab.gaps.emplace(0, bytes);
  const VkResult result = create(slab);
  if (result != VK_SUCCESS) {
    destroy(slab);
    if (result == VK_ERROR_DEVICE_LOST || result == VK_ERROR_FEATURE_NOT_PRESENT) {
      fail_with(result, "allocate memory");
    }
    return nullptr;
  }
  held_bytes_ += bytes;
  slabs_.splice(slabs_.end(), added);
  return &slab;
}

VkResult Heap::create(Slab& slab) const {
  auto buffer = blank<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  buffer.size = slab.bytes;
  buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  VkResult result = api_.vkCreateBuffer(device_, &buffer, nullptr, &slab.buffer);
  if (result != VK_SUCCESS) return result;
  VkMemoryRequirements needs{};
  api_.vkGetBufferMemoryRequirements(device_, slab.buffer, &needs);
  const std::uint32_t usable_types = slab.type.candidates & needs.memoryTypeBits;
  if (usable_types == 0) return VK_ERROR_FEATURE_NOT_PRESENT;

  auto flags = blank<VkMemoryAllocateFlagsInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO);
  flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
  auto request = blank<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  request.pNext = &flags;
  request.allocationSize = needs.size;
  request.memoryTypeIndex = std::countr_zero(usable_types);
  VkDeviceMemory memory = VK_NULL_HANDLE;
  result = api_.vkAllocateMemory(device_, &request, nullptr, &memory);
  if (result != VK_SUCCESS) return result;
  slab.memory = memory;
  result = api_.vkBindBufferMemory(device_, slab.buffer, slab.memory, 0);
  if (result != VK_SUCCESS) return result;

  auto query = blank<VkBufferDeviceAddressInfo>(VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO);
  query.buffer = slab.buffer;
  slab.address = api_.vkGetBufferDeviceAddress(device_, &query);
  if (!slab.type.is_mapped) return VK_SUCCESS;
  void* mapped = nullptr;
  result = api_.vkMapMemory(device_, slab.memory, 0, VK_WHOLE_SIZE, 0, &mapped);
  slab.mapped = static_cast<std::byte*>(mapped);
  return result;
}

void Heap::destroy(const Slab& slab) const {
  api_.vkDestroyBuffer(device_, slab.buffer, nullptr);
  api_.vkFreeMemory(device_, slab.memory, nullptr);
}

}  // namespace treadle::detail::vulkan
