// Tensors over the caller's memory, and a tensor's memory as the caller's API knows it.
#include <cmath>

#include "ops/common.hpp"
#include "runtime/interop.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/interop.hpp"

namespace treadle {

using namespace detail;

namespace {

/// Memory is known by its address, and not by an object of the driver's.
bool has_addresses(Device device) {
  return device.state().is_cpu() || device.state().info().has_unified_addresses;
}

void check_shareable(std::string_view op, Device device) {
  device.state().check_usable();
  if (!has_addresses(device) && device.state().backend().interop() == nullptr) {
    fail<DeviceError>("{}: only CPU, CUDA and OpenCL memory can be shared, got {}", op, device);
  }
}

/// So that no sum of a view's steps overflows.
void check_steps(const Shape& shape, const Strides& strides, std::int64_t offset) {
  if (strides.size() != shape.size()) {
    fail<ShapeError>("from_blob: each axis needs one stride, got shape {} and strides {}", shape,
                     strides);
  }
  double reach = std::abs(static_cast<double>(offset));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    reach += std::abs(static_cast<double>(strides[axis]) * static_cast<double>(shape[axis] - 1));
  }
  if (reach > 0x1p59) {
    fail<ShapeError>(
        "from_blob: the view must fit in an address space, got shape {}, strides {} and offset {}",
        shape, strides, offset);
  }
}

}  // namespace

Tensor from_blob(void* pointer, const Shape& shape, const BlobOptions& options) {
  check_shape("from_blob", shape);
  const Strides strides = options.strides.value_or(row_major_strides(shape));
  check_steps(shape, strides, options.offset);
  const Device device = options.device ? *options.device : cpu_device();
  check_shareable("from_blob", device);
  if (!device.supports(options.dtype)) {
    fail<DTypeError>("from_blob: {} does not support {}", device, options.dtype);
  }
  const std::int64_t item = item_bytes(options.dtype);
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const bool is_empty = element_count(shape) == 0;
  if (!is_empty && (address == 0 || (has_addresses(device) && address % item != 0))) {
    fail<ArgumentError>("from_blob: the pointer must be non-null and aligned for {}, got {:#x}",
                        options.dtype, address);
  }

  const Extent extent = extent_of(shape, strides);
  const Extent reach{(options.offset + extent.first) * item, (options.offset + extent.last) * item};
  Interop* interop = is_empty ? nullptr : device.state().backend().interop();
  Borrowed borrowed = interop != nullptr ? interop->borrow(pointer, reach) : Borrowed{};
  std::int64_t offset = options.offset + borrowed.origin / item;
  if (has_addresses(device)) {
    // The storage starts at the lowest address that the view reaches, so no offset is negative.
    borrowed.memory = {address + reach.first};
    offset = -extent.first;
  }
  std::function<void()> release;
  if (options.deleter || borrowed.release) {
    release = [own = std::move(borrowed.release), deleter = options.deleter, pointer] {
      if (own) own();
      if (deleter) deleter(pointer);
    };
  }
  auto storage = std::make_shared<Storage>(device.state(), borrowed.memory, std::move(release),
                                           options.read_only || borrowed.is_read_only);
  return Tensor(
      std::make_shared<TensorImpl>(std::move(storage), options.dtype, shape, strides, offset));
}

NativeMemory native_memory(const Tensor& tensor) {
  check_shareable("native_memory", tensor.device());
  if (has_addresses(tensor.device())) return {tensor.data_ptr()};
  begin_loan(tensor);
  return {storage_of(tensor).memory().handle, tensor.impl().offset};
}

}  // namespace treadle
