// The Tensor methods that only describe it.
#include "core/fail.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/detail/lending.hpp"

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
  void* const address = detail::address_of(*this);
  // Nothing tells when the caller is done with it, so this loan never ends.
  detail::begin_loan(*this);
  return address;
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
