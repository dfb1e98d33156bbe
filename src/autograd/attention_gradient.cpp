// Each block of weights is computed again, and adds its part to the gradients.
#include "autograd/attention_gradient.hpp"

#include "ops/matmul.hpp"
#include "ops/network/attention_blocks.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {
namespace {

/// One input's gradient, in the compute type.
class BlockSum {
 public:
  using Part = Tensor (ScoreBlock::*)(const Tensor&) const;

  BlockSum(const Backward& in, std::size_t slot, Part part, const std::vector<ScoreBlock>& blocks)
      : part_(part) {
    if (!in.wanted[slot]) return;
    total_ = in.allocate_like(slot, compute_type(in.dtype));
    // If any blocks overlap, then two of them start at the first element.
    std::int64_t covered = 0;
    for (const ScoreBlock& block : blocks) covered += place(block).size();
    const auto is_first = [&](const ScoreBlock& block) { return place(block).impl().offset == 0; };
    accumulates_ = covered != total_.size() || std::ranges::count_if(blocks, is_first) > 1;
    if (accumulates_) total_.assign(0);
  }

  const Tensor& total() const { return total_; }

  void add(const ScoreBlock& block, const Tensor& values) const {
    const Tensor target = place(block);
    const Tensor sums = sum_to(values, target.shape());
    if (accumulates_) {
      target += sums;
    } else {
      target.assign(sums);
    }
  }

  void add_product(const ScoreBlock& block, const Tensor& a, const Tensor& b, double scale) const {
    Product product("backward", a, b, Precision::full);
    const Term value = product.result() * product.formula().param(scale, total_.dtype());
    const Tensor target = place(block);
    const bool is_direct = !accumulates_ && product.shape() == target.shape();
    const Tensor values = product.run(value, total_.dtype(), is_direct ? target : Tensor());
    if (!is_direct) add(block, values);
  }

 private:
  Tensor place(const ScoreBlock& block) const { return (block.*part_)(total_); }

  Part part_;
  Tensor total_;
  /// Whether some element is in more than one block, or in none.
  bool accumulates_ = false;
};

}  // namespace

void differentiate(const Attention& attention, const Backward& in, const Rule::Give& give) {
  const Tensor whole_gradient = as_type(in.gradient(), in.dtype);
  const AttentionBlocks all("backward", attention, std::span(in.values).first(in.call.own_inputs()),
                            whole_gradient.shape());
  const std::array sums{BlockSum(in, 0, &ScoreBlock::of_queries, all.blocks()),
                        BlockSum(in, 1, &ScoreBlock::of_keys, all.blocks()),
                        BlockSum(in, 2, &ScoreBlock::of_keys, all.blocks()),
                        BlockSum(in, 3, &ScoreBlock::of_scores, all.blocks())};
  const auto& [of_query, of_key, of_value, of_mask] = sums;
  const DType wide = compute_type(in.dtype);
  for (const ScoreBlock& block : all.blocks()) {
    const Tensor weights = all.weights(block);
    const Tensor gradient = block.of_queries(whole_gradient);
    if (in.wanted[2]) {
      of_value.add_product(block, matrix_transpose(all.dropped(block, weights, in.dtype)), gradient,
                           1);
    }
    if (in.wanted == Slots().set(2)) continue;

    Product product("backward", gradient, matrix_transpose(block.of_keys(all.value())),
                    Precision::full);
    product.make_transient();
    const Tensor of_weights =
        product.run(all.dropped(block, product.formula(), product.result()), wide, {});
    const Tensor of_scores =
        softmax_gradient(of_weights, broadcast_to(weights, of_weights.shape()),
                         AxisMask{1} << (of_weights.ndim() - 1), in.wanted[3] ? wide : in.dtype);
    if (in.wanted[3]) of_mask.add(block, of_scores);
    const Tensor narrow = as_type(of_scores, in.dtype);
    if (in.wanted[0])
      of_query.add_product(block, narrow, block.of_keys(all.key()), attention.scale);
    if (in.wanted[1]) {
      of_key.add_product(block, matrix_transpose(narrow), block.of_queries(in.values[0]),
                         attention.scale);
    }
  }
  for (std::size_t slot = 0; slot < sums.size(); ++slot) {
    if (in.wanted[slot]) give(slot, sums[slot].total());
  }
}

}  // namespace treadle::detail
