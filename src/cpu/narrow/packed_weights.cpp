#include "cpu/narrow/packed_weights.hpp"

#include "cpu/narrow/packing.hpp"
#include "cpu/operands.hpp"

namespace treadle::detail::cpu::narrow {

bool is_worth_packing(const Tensor& weights) {
  // Padding would add much to a smaller one.
  constexpr std::int64_t least_side = 4 * panel_columns;
  if (weights.device().kind() != DeviceKind::cpu) return false;
  // Without byte products a packed weight would take 16 bits. AMX reads unpacked ones as they lie.
  const std::optional<Kernels> kernels = kernels_for(int8);
  return kernels && kernels->element_bytes() == 1 && !kernels->uses_tiles() &&
         std::ranges::min(weights.shape()) >= least_side;
}

Tensor pack_weights(const Tensor& weights) {
  const Kernels kernels = kernels_for(int8).value_or(Kernels());
  const Shape& shape = weights.shape();
  const Strides& strides = weights.strides();
  const PackedLayout layout(kernels, Side::right, shape[1], shape[0]);
  const Tensor memory = allocate({layout.bytes()}, int8, weights.device());
  layout.pack({data_of(weights), 1, shape[1], shape[0], strides[1], strides[0]}, data_of(memory));
  return view_of(memory, shape, {1, shape[0]});
}

}  // namespace treadle::detail::cpu::narrow
