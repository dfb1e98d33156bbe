// The memory behind tensors.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "core/tensor_impl.hpp"
#include "core/types.hpp"
#include "runtime/device_state.hpp"

namespace treadle::detail {

class Storage {
 public:
  /// From the device's pool.
  Storage(DeviceState& device, std::int64_t bytes);
  /// Borrowed. `release`, if any, runs once nothing uses the memory.
  Storage(DeviceState& device, Memory memory, std::function<void()> release, bool read_only);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  DeviceState& device() const { return device_; }
  Memory memory() const { return block_.memory; }
  bool is_borrowed() const { return borrowed_; }
  bool is_read_only() const { return read_only_; }
  std::uint64_t writes() const { return writes_.load(std::memory_order_relaxed); }

  // Call one of these before queueing any access.
  void prepare_read(const std::shared_ptr<Queue>& queue) {
    device_.order(block_.usage, queue, false);
  }
  void prepare_write(const std::shared_ptr<Queue>& queue) {
    device_.order(block_.usage, queue, true);
    writes_.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  DeviceState& device_;
  Block block_;
  std::function<void()> release_;
  bool borrowed_ = false;
  bool read_only_ = false;
  std::atomic<std::uint64_t> writes_ = 0;
};

inline Storage& storage_of(const Tensor& tensor) { return *tensor.impl().storage; }

inline std::int64_t byte_offset(const Tensor& tensor) {
  return tensor.impl().offset * item_bytes(tensor.impl().dtype);
}

/// Uninitialised, with gapless `strides`. With TREADLE_POISON=1 every byte is 0xff, which is NaN in
/// each float type.
Tensor allocate(const Shape& shape, const Strides& strides, DType dtype, Device device);
inline Tensor allocate(const Shape& shape, DType dtype, Device device) {
  return allocate(shape, row_major_strides(shape), dtype, device);
}

/// Row-major, and ready to be written on the current queue: for a back end's temporary results.
Tensor allocate_scratch(const Shape& shape, DType dtype, Device device);

/// Whether two views may share a byte.
bool may_overlap(const Tensor& a, const Tensor& b);

}  // namespace treadle::detail
