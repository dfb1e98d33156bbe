// The memory behind tensors.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "core/tensor_impl.hpp"
#include "core/types.hpp"
#include "runtime/device_state.hpp"
#include "runtime/tracing.hpp"

namespace treadle::detail {

struct Snapshot;

class Storage {
 public:
  /// From the device's pool.
  Storage(DeviceState& device, std::int64_t bytes);
  /// Borrowed. `release`, if any, runs once nothing uses the memory.
  Storage(DeviceState& device, Memory memory, std::function<void()> release, bool read_only);
  /// Symbolic: it stands for `bytes` in the trace with that id.
  Storage(DeviceState& device, std::int64_t bytes, std::uint64_t trace, bool read_only)
      : device_(device), read_only_(read_only), trace_(trace), symbolic_bytes_(bytes) {}
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  DeviceState& device() const { return device_; }
  Memory memory() const { return block_.memory; }
  /// Of its block, which is 0 unless that is from the pool.
  std::int64_t bytes() const { return block_.bytes; }
  bool is_borrowed() const { return borrowed_; }
  /// Whether other code can write it now, with no count.
  bool is_shared() const { return borrowed_ || loans_ != returns_; }
  void count_loan() { ++loans_; }
  void count_return() { ++returns_; }
  bool is_read_only() const { return read_only_; }
  std::uint64_t writes() const { return writes_.load(std::memory_order_relaxed); }
  /// While it is not shared, its values stay the same for as long as this does.
  std::uint64_t revision() const { return writes() + returns_; }
  /// A write counts when it is called for, even if it is only being traced.
  void count_write() { writes_.fetch_add(1, std::memory_order_relaxed); }
  /// How often a view of it has come to need gradients, or ceased to.
  std::uint64_t gradient_switches() const { return switches_.load(std::memory_order_relaxed); }
  void count_gradient_switch() { switches_.fetch_add(1, std::memory_order_relaxed); }

  bool is_symbolic() const { return trace_ != 0; }
  std::uint64_t trace() const { return trace_; }
  std::int64_t symbolic_bytes() const { return symbolic_bytes_; }
  /// Points a symbolic storage `shift` bytes into real memory, for tasks to run on.
  void bind(const Storage& real, std::int64_t shift = 0);
  /// What a GPU task adds to each offset into `memory()`. On the CPU it is part of the address.
  std::int64_t shift() const { return shift_; }
  /// Gives a symbolic storage uninitialised memory of its own.
  void become_real();
  /// Leaves it empty, and its memory out of the pool's cache.
  void give_to_system() { device_.pool().give_to_system(std::exchange(block_, {})); }

  Usage usage() const { return device_.copy_of(block_.usage); }
  // Call one of these before queueing any access.
  void prepare_read(const std::shared_ptr<Queue>& queue) { order(queue, false); }
  void prepare_write(const std::shared_ptr<Queue>& queue) {
    order(queue, true);
    count_write();
  }
  /// The same, but a write is not counted.
  void order(const std::shared_ptr<Queue>& queue, bool writes) {
    if (is_symbolic()) refuse_escaped_tensor();
    if (!device_.is_cpu()) order_on_gpu(queue, writes);
  }

  /// See runtime/memory/lending.hpp.
  std::weak_ptr<Snapshot> snapshot;

 private:
  void order_on_gpu(const std::shared_ptr<Queue>& queue, bool writes);

  DeviceState& device_;
  Block block_;
  std::function<void()> release_;
  bool borrowed_ = false;
  bool read_only_ = false;
  std::atomic<std::uint32_t> loans_ = 0;
  std::atomic<std::uint32_t> returns_ = 0;
  std::atomic<std::uint64_t> writes_ = 0;
  std::uint64_t trace_ = 0;
  std::int64_t symbolic_bytes_ = 0;
  std::int64_t shift_ = 0;
  std::atomic<std::uint64_t> switches_ = 0;
  /// The index check that its values may depend on.
  std::atomic<std::uint64_t> stamp_ = 0;
};

inline Storage& storage_of(const Tensor& tensor) { return *tensor.impl().storage; }

// On the current queue of the storage's device.
inline void prepare_read(Storage& storage) {
  storage.prepare_read(storage.device().current_queue());
}
inline void prepare_write(Storage& storage) {
  storage.prepare_write(storage.device().current_queue());
}

inline std::int64_t byte_offset(const Tensor& tensor) {
  return tensor.impl().offset * item_bytes(tensor.impl().dtype);
}

/// The same layout on another storage, `shift` elements on, with no history.
inline Tensor on_storage(const Tensor& tensor, std::shared_ptr<Storage> storage,
                         std::int64_t shift = 0) {
  const TensorImpl& impl = tensor.impl();
  return Tensor(std::make_shared<TensorImpl>(std::move(storage), impl.dtype, impl.shape,
                                             impl.strides, impl.offset + shift));
}

/// Uninitialised memory from the pool, or while tracing, a symbolic storage.
std::shared_ptr<Storage> make_storage(DeviceState& device, std::int64_t bytes);

/// Uninitialised, with gapless `strides`. With TREADLE_POISON=1 every byte is 0xff, which is NaN in
/// each float type.
Tensor allocate(const Shape& shape, const Strides& strides, DType dtype, Device device);
inline Tensor allocate(const Shape& shape, DType dtype, Device device) {
  return allocate(shape, row_major_strides(shape), dtype, device);
}

/// Row-major, and ready to be written on the current queue: for a back end's temporary results.
Tensor allocate_scratch(const Shape& shape, DType dtype, Device device);

/// The addresses that a view reaches, or its offsets where the API has no addresses.
Extent byte_range(const Tensor& tensor);
/// Whether two views are the same elements of one storage.
bool has_same_layout(const Tensor& a, const Tensor& b);
/// Whether two views may share a byte.
bool may_overlap(const Tensor& a, const Tensor& b);

}  // namespace treadle::detail
