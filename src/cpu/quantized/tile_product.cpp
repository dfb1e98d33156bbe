// A quantised product of many bfloat16 rows on AMX. Integer tiles would have to stop for a scale at
// every 32 steps, so a block of weights at a time is decoded to bfloat16.
#include "cpu/narrow/product.hpp"
#include "cpu/quantized/kernels.hpp"

namespace treadle::detail::cpu::quantized {
namespace {

class WeightDecoder final : public narrow::Decoder {
 public:
  explicit WeightDecoder(const Weights& weights) : weights_(weights) {}

  void decode(const narrow::Place& at, std::byte* panels, std::int64_t panel_step) const override {
    for (std::int64_t i = 0; i * tile_rows < at.lines; ++i) {
      quantized::decode({weights_, at.line / tile_rows + i, at.k / block_depth, blocks_at(at),
                         panels + i * panel_step});
    }
  }

  narrow::Region region(const narrow::Place& at) const override {
    const std::int64_t tile = at.line / tile_rows;
    if (tile >= weights_.tiles) return {};
    const std::int64_t block_bytes = weights_.format.bits * narrow::line_bytes;
    return {reinterpret_cast<const std::byte*>(weights_.words_of(tile, at.k / block_depth)),
            ceil_div(at.lines, tile_rows), blocks_at(at) * block_bytes,
            weights_.blocks * block_bytes};
  }

 private:
  std::int64_t blocks_at(const narrow::Place& at) const {
    return std::min(at.depth / block_depth, weights_.blocks - at.k / block_depth);
  }

  const Weights& weights_;
};

MatmulLoops loops_of(const Call& call) {
  const Tensor& x = call.inputs[0];
  MatmulLoops loops{
      single_loop(call, 1, {}), x.shape()[0], call.out.shape()[1], x.shape()[1], {}, {},
      {x.strides()[1], 0}};
  const Loops rows = plan_output_axes(call, 0, 1);
  const Loops columns = plan_output_axes(call, 1, 2);
  for (const Strides& steps : rows.strides) loops.m_strides.push_back(steps[0]);
  for (const Strides& steps : columns.strides) loops.n_strides.push_back(steps[0]);
  loops.m_strides[0] = x.strides()[0];
  return loops;
}

}  // namespace

bool multiply_on_tiles(const Call& call, const BlockFormat& format) {
  constexpr std::int64_t fewest_rows = 24;
  const Tensor& x = call.inputs[0];
  if (x.dtype() != bfloat16 || x.shape()[0] < fewest_rows) return false;
  const std::optional<narrow::Kernels> kernels = narrow::kernels_for(bfloat16);
  if (!kernels || !kernels->uses_tiles()) return false;
  const Weights weights(call, format);
  narrow::multiply_decoded(*kernels, call, loops_of(call), WeightDecoder(weights));
  return true;
}

}  // namespace treadle::detail::cpu::quantized
