// Finding the elements of a call's operands in memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/loops.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::cpu {

/// The address of a tensor's first element.
template <class T = std::byte>
T* data_of(const Tensor& tensor) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(storage_of(tensor).memory().address + byte_offset(tensor));
}

/// A distance in elements for each slot of a call: an offset from its first element, or a step.
using PerSlot = std::array<std::int64_t, max_slots>;

/// Each slot's step along one loop.
inline PerSlot steps_along(const Loops& loops, std::size_t loop) {
  PerSlot steps{};
  for (std::size_t slot = 0; slot < loops.strides.size(); ++slot) {
    steps[slot] = loops.strides[slot][loop];
  }
  return steps;
}

/// `offsets`, moved on by `count` times `steps`.
inline PerSlot advanced(PerSlot offsets, const PerSlot& steps, std::int64_t count) {
  for (std::size_t slot = 0; slot < max_slots; ++slot) offsets[slot] += steps[slot] * count;
  return offsets;
}

/// `offsets`, moved on to iteration number `position` of the loops.
inline PerSlot offsets_at(const Loops& loops, std::int64_t position, PerSlot offsets = {}) {
  for (std::size_t loop = loops.rank(); position != 0 && loop-- > 0;) {
    const std::int64_t count = position % loops.sizes[loop];
    position /= loops.sizes[loop];
    for (std::size_t slot = 0; slot < loops.strides.size(); ++slot) {
      offsets[slot] += loops.strides[slot][loop] * count;
    }
  }
  return offsets;
}

}  // namespace treadle::detail::cpu
