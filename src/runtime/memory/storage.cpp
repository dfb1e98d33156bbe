#include "runtime/memory/storage.hpp"

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "platform/platform.hpp"
#include "platform/spare_allocator.hpp"

namespace treadle::detail {
namespace {

void poison_if_asked(Storage& storage, std::int64_t bytes) {
  static const bool poisons = setting_is_on("TREADLE_POISON");
  if (!poisons) return;
  constexpr std::int64_t piece = std::int64_t{4} << 20;
  const std::vector<unsigned char> pattern(std::min(bytes, piece), 0xff);
  const auto& queue = storage.device().current_queue();
  storage.order(queue, true);
  for (std::int64_t done = 0; done < bytes; done += piece) {
    storage.device().backend().upload(*queue, storage.memory(), done, pattern.data(),
                                      std::min(piece, bytes - done));
  }
}

Block block_for(DeviceState& device, std::int64_t bytes) {
  if (bytes == 0) return {};
  return device.pool().take(bytes, device.is_cpu() ? nullptr : device.current_queue().get());
}

}  // namespace

Storage::Storage(DeviceState& device, std::int64_t bytes)
    : device_(device), block_(block_for(device, bytes)) {}

Storage::Storage(DeviceState& device, Memory memory, std::function<void()> release, bool read_only)
    : device_(device), release_(std::move(release)), borrowed_(true), read_only_(read_only) {
  block_.memory = memory;
}

Storage::~Storage() {
  if (!borrowed_) {
    if (block_.bytes > 0) device_.pool().give_back(std::move(block_));
  } else if (device_.is_lost_to_fork()) {
    // Destroying a queue would call the driver, which is not there in this process.
    [[maybe_unused]] const auto* abandoned = new Usage(std::move(block_.usage));
  } else if (release_) {
    device_.late_releases().add(block_.usage, std::move(release_));
  }
}

void Storage::bind(const Storage& real, std::int64_t shift) {
  block_.memory = real.memory();
  if (device_.is_cpu()) {
    block_.memory.address += shift;
  } else {
    shift_ = shift;
  }
}

void Storage::become_real() {
  block_ = block_for(device_, symbolic_bytes_);
  trace_ = 0;
  poison_if_asked(*this, std::exchange(symbolic_bytes_, 0));
}

void Storage::order_on_gpu(const std::shared_ptr<Queue>& queue, bool writes) {
  device_.order(block_.usage, queue, writes);
  if (!writes) return device_.index_checks().hear(stamp_.load(std::memory_order_relaxed));
  if (const std::uint64_t stamp = device_.index_checks().stamp()) stamp_ = stamp;
}

std::shared_ptr<Storage> make_storage(DeviceState& device, std::int64_t bytes) {
  if (Tracer* tracer = active_tracer()) return tracer->make_storage(device, bytes);
  auto storage = make_in_spare<Storage>(device, bytes);
  poison_if_asked(*storage, bytes);
  return storage;
}

Tensor allocate(const Shape& shape, const Strides& strides, DType dtype, Device device) {
  if (!device.supports(dtype)) {
    fail<DTypeError>("{} ({}) does not support {}", device, device.name(), dtype);
  }
  auto storage = make_storage(device.state(), element_count(shape) * item_bytes(dtype));
  return Tensor(make_in_spare<TensorImpl>(std::move(storage), dtype, shape, strides, 0));
}

Tensor allocate_scratch(const Shape& shape, DType dtype, Device device) {
  Tensor scratch = allocate(shape, dtype, device);
  if (active_tracer() == nullptr) storage_of(scratch).prepare_write(device.state().current_queue());
  return scratch;
}

Extent byte_range(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  const Extent extent = extent_of(impl.shape, impl.strides);
  const auto start =
      static_cast<std::int64_t>(impl.storage->memory().address) + byte_offset(tensor);
  return {start + extent.first * item_bytes(impl.dtype),
          start + extent.last * item_bytes(impl.dtype)};
}

bool has_same_layout(const Tensor& a, const Tensor& b) {
  const TensorImpl& x = a.impl();
  const TensorImpl& y = b.impl();
  if (x.storage != y.storage || x.dtype != y.dtype || x.offset != y.offset || x.shape != y.shape)
    return false;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] > 1 && x.strides[axis] != y.strides[axis]) return false;
  }
  return true;
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const Storage& first = storage_of(a);
  const Storage& second = storage_of(b);
  if (&first != &second) {
    // Only borrowing can put two storages on the same memory.
    if (!first.is_borrowed() && !second.is_borrowed()) return false;
    if (first.memory().address == 0 && first.memory().handle != second.memory().handle) {
      return false;
    }
  }
  const Extent x = byte_range(a);
  const Extent y = byte_range(b);
  return x.first < y.last && y.first < x.last;
}

}  // namespace treadle::detail
