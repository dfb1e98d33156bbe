#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace treadle::detail {

/// Each thread keeps the memory of the last object that it freed, for its next one.
template <class T>
class SpareAllocator {
 public:
  using value_type = T;

  SpareAllocator() = default;
  template <class Other>
  SpareAllocator(const SpareAllocator<Other>& /*other*/) {}
  bool operator==(const SpareAllocator& other) const = default;

  T* allocate(std::size_t count) {
    T* const memory = count == 1 ? std::exchange(spare.memory, nullptr) : nullptr;
    if (memory != nullptr) return memory;
    thread_local const Keeper keeper;
    return std::allocator<T>().allocate(count);
  }

  void deallocate(T* memory, std::size_t count) {
    if (count == 1 && spare.is_open && spare.memory == nullptr) {
      spare.memory = memory;
    } else {
      std::allocator<T>().deallocate(memory, count);
    }
  }

 private:
  struct Spare {
    T* memory;
    bool is_open;
  };

  /// Objects may still be freed after it has gone, as a thread exits.
  struct Keeper {
    Keeper() { spare.is_open = true; }
    ~Keeper() {
      T* const memory = std::exchange(spare, {}).memory;
      if (memory != nullptr) std::allocator<T>().deallocate(memory, 1);
    }
  };

  static inline constinit thread_local Spare spare{};
};

/// `std::make_shared`, for objects that small calls make and drop so often that the heap would
/// show.
template <class T, class... Arguments>
std::shared_ptr<T> make_in_spare(Arguments&&... arguments) {
  return std::allocate_shared<T>(SpareAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace treadle::detail
