// The Tensor methods that only describe it.
#include "core/fail.hpp"
#include "runtime/storage.hpp"

namespace treadle {

const Shape& Tensor::shape() const { return impl().shape; }
const Strides& Tensor::strides() const { return impl().strides; }
DType Tensor::dtype() const { return impl().dtype; }
Device Tensor::device() const { return Device(impl().storage->device()); }
int Tensor::ndim() const { return static_cast<int>(impl().shape.size()); }
std::int64_t Tensor::size() const { return detail::element_count(impl().shape); }

bool Tensor::is_read_only() const {
  return impl().storage->is_read_only() || detail::is_broadcast(shape(), strides());
}

void* Tensor::data_ptr() const {
  detail::refuse_reading_while_tracing();
  if (impl().storage->is_symbolic()) detail::refuse_escaped_tensor();
  const detail::Memory memory = impl().storage->memory();
  if (memory.address == 0 && memory.handle != nullptr) {
    detail::fail<DeviceError>("data_ptr: memory on {} has no addresses", device());
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a device address
  return reinterpret_cast<void*>(memory.address + detail::byte_offset(*this));
}

void Tensor::throw_undefined() {
  detail::fail<ArgumentError>("expected a tensor, got an undefined handle");
}

void Tensor::require_one_element() const {
  if (size() != 1) {
    detail::fail<ShapeError>("item: the tensor must have one element, got shape {}", shape());
  }
}

}  // namespace treadle
