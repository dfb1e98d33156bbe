#include "gpu/scratch.hpp"

#include "core/formula.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {

void fill(Launcher& launcher, const Tensor& scratch, double value) {
  Call call("fill");
  Formula(call).param(value, scratch.dtype());
  call.out = scratch;
  run(launcher, call, Map{});
}

Tensor packed_along(Launcher& launcher, const Tensor& tensor, std::size_t axis,
                    std::int64_t multiple) {
  Shape padded = tensor.shape();
  padded.erase(axis);
  padded.push_back(round_up(tensor.shape()[axis], multiple));
  const Tensor memory = allocate_scratch(padded, tensor.dtype(), tensor.device());
  Shape padding = padded;
  padding.back() -= tensor.shape()[axis];
  if (padding.back() > 0)
    fill(launcher, view_of(memory, padding, memory.strides(), tensor.shape()[axis]), 0);
  Strides strides = memory.strides();
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  Tensor packed = view_of(memory, tensor.shape(), strides);
  run(launcher, copy_call("pack", tensor, packed), Map{});
  return packed;
}

}  // namespace treadle::detail::gpu
