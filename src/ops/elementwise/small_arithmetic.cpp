#include "ops/elementwise/small_arithmetic.hpp"

#include "core/shapes.hpp"
#include "cpu/expr/kernels.hpp"
#include "cpu/operands.hpp"
#include "platform/spare_allocator.hpp"
#include "runtime/history.hpp"

namespace treadle::detail {

[[gnu::flatten]] Tensor try_small_arithmetic(Op op, const Tensor& a, const Tensor& b) {
  constexpr std::int64_t most_elements = 8 << 10;
  const TensorImpl& x = a.impl();
  const TensorImpl& y = b.impl();
  DeviceState& device = x.storage->device();
  if (!device.is_cpu() || &y.storage->device() != &device || y.dtype != x.dtype ||
      (x.dtype != float32 && x.dtype != float64) || y.shape.size() != x.shape.size()) {
    return {};
  }
  std::int64_t count = 1;
  for (std::size_t axis = x.shape.size(); axis-- > 0;) {
    const std::int64_t size = x.shape[axis];
    if (y.shape[axis] != size || x.strides[axis] != count || y.strides[axis] != count ||
        size == 0 || size > most_elements || count * size > most_elements) {
      return {};
    }
    count *= size;
  }
  if (x.storage->is_symbolic() || y.storage->is_symbolic() || x.stand_in || y.stand_in ||
      history_of(a) != nullptr || history_of(b) != nullptr || active_tracer() != nullptr) {
    return {};
  }

  Tensor out(make_in_spare<TensorImpl>(make_storage(device, count * item_bytes(x.dtype)), x.dtype,
                                       x.shape, x.strides, 0));
  const cpu::Kernel kernel = cpu::kernel_for(op, x.dtype);
  // Zeroing all of it first would take as long as the arithmetic.
  cpu::Sweep sweep;
  sweep.out = cpu::data_of(out);
  sweep.arguments[0] = {cpu::data_of(a), false};
  sweep.arguments[1] = {cpu::data_of(b), false};
  sweep.count = count;
  kernel(sweep);
  device.launches.fetch_add(1, std::memory_order_relaxed);
  return out;
}

}  // namespace treadle::detail
