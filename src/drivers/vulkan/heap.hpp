// Memory for one purpose. Devices allow few allocations, so small blocks share slabs.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "drivers/vulkan/adapter.hpp"

namespace treadle::detail::vulkan {

/// One allocation from the device, and a buffer over the whole of it.
struct Slab {
  VkDeviceMemory memory = VK_NULL_HANDLE;
  VkBuffer buffer = VK_NULL_HANDLE;
  std::uintptr_t address = 0;
  MemoryType type;
  /// Null unless the type is mapped.
  std::byte* mapped = nullptr;
  std::int64_t bytes = 0;
  std::int64_t bytes_in_use = 0;
  /// Sizes by offset. Neighbours are merged.
  std::map<std::int64_t, std::int64_t> gaps;
};

/// A place in a slab, which is what a Memory's handle points to.
struct Place {
  explicit Place(Memory memory, std::int64_t skipped = 0)
      : slab(static_cast<Slab*>(memory.handle)), address(memory.address + skipped) {}

  VkDeviceSize offset() const { return address - slab->address; }
  bool is_mapped() const { return slab->type.is_mapped; }
  bool is_quick_to_read() const { return is_mapped() && slab->type.is_cached; }
  std::byte* mapped() const { return slab->mapped + offset(); }

  Slab* slab;
  std::uintptr_t address;
};

class Heap {
 public:
  struct Policy {
    std::int64_t slab_bytes = 0;
    /// Slabs are freed as they empty, unless the heap holds no more than this.
    std::int64_t kept_bytes = 0;
  };

  struct Return {
    void operator()(void* slab) const { heap->release({address, slab}, bytes); }

    Heap* heap;
    std::uintptr_t address;
    std::int64_t bytes;
  };
  /// A block that goes back by itself.
  using Loan = std::unique_ptr<void, Return>;

  Heap(const DeviceFunctions& api, VkDevice device, std::span<const MemoryType> types,
       Policy policy)
      : api_(api), device_(device), types_(types.begin(), types.end()), policy_(policy) {}

  /// Nothing when the heap is full.
  std::optional<Memory> allocate(std::int64_t bytes);
  void release(Memory memory, std::int64_t bytes) noexcept;
  /// OutOfMemory when the heap is full.
  Loan borrow(std::int64_t bytes);

 private:
  Slab* add_slab(std::int64_t bytes);
  Slab* add_slab(std::int64_t bytes, const MemoryType& type);
  VkResult create(Slab& slab) const;
  void destroy(const Slab& slab) const;

  const DeviceFunctions& api_;
  VkDevice device_;
  std::vector<MemoryType> types_;
  Policy policy_;
  std::mutex mutex_;
  std::list<Slab> slabs_;
  std::int64_t held_bytes_ = 0;
};

inline Place place_of(const Heap::Loan& loan) {
  return Place({loan.get_deleter().address, loan.get()});
}

}  // namespace treadle::detail::vulkan
