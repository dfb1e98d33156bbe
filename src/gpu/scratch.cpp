#include "gpu/scratch.hpp"

#include "core/formula.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {

Tensor filled_scratch(Launcher& launcher, const Shape& shape, const Tensor& like, double value) {
  Call fill("fill");
  Formula(fill).param(value, like.dtype());
  fill.out = allocate_scratch(shape, like.dtype(), like.device());
  run(launcher, fill, Map{});
  return fill.out;
}

Tensor packed_along(Launcher& launcher, const Tensor& tensor, std::size_t axis,
                    std::int64_t multiple) {
  Shape padded = tensor.shape();
  padded.erase(axis);
  padded.push_back(round_up(tensor.shape()[axis], multiple));
  const Tensor memory = padded.back() == tensor.shape()[axis]
                            ? allocate_scratch(padded, tensor.dtype(), tensor.device())
                            : filled_scratch(launcher, padded, tensor, 0);
  Strides strides = memory.strides();
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  Tensor packed = view_of(memory, tensor.shape(), strides);
  run(launcher, copy_call("pack", tensor, packed), Map{});
  return packed;
}

}  // namespace treadle::detail::gpu
