// Attention's weights, a block at a time. Dropout and the gradient need them in memory, and in this
// way take memory in proportion to the length, not to its square.
#pragma once

#include <vector>

#include "core/formula.hpp"

namespace treadle::detail {

/// A range on each axis of the scores, (batch..., L, S). The keys start at the first, and include
/// all that the block's queries see.
struct ScoreBlock {
  Dims first;
  Dims count;

  // The block's part of a tensor. An axis of size 1 is broadcast, and stays.
  Tensor of_scores(const Tensor& x) const;
  /// With a row for each query.
  Tensor of_queries(const Tensor& x) const;
  /// With a row for each key.
  Tensor of_keys(const Tensor& x) const;
};

class AttentionBlocks {
 public:
  /// `inputs` are the primitive's own, none of them empty. `shape` is the result's.
  AttentionBlocks(std::string_view op, const Attention& attention, std::span<const Tensor> inputs,
                  const Shape& shape);

  const std::vector<ScoreBlock>& blocks() const { return blocks_; }
  // These two have zeros past the key lengths.
  const Tensor& key() const { return key_; }
  const Tensor& value() const { return value_; }

  /// Before dropout, in the compute type.
  Tensor weights(const ScoreBlock& block) const;
  /// `term`, which has a value for each of the block's weights, after the call's dropout.
  Term dropped(const ScoreBlock& block, Formula& formula, Term term) const;
  /// The same for a tensor, as `dtype`.
  Tensor dropped(const ScoreBlock& block, const Tensor& weights, DType dtype) const;

 private:
  Tensor scores(const ScoreBlock& block) const;

  std::string_view op_;
  Attention attention_;
  Tensor query_;
  Tensor key_;
  Tensor value_;
  Tensor mask_;
  Tensor key_positions_;
  /// How many keys each query sees. Undefined if that is all of them.
  Tensor visible_keys_;
  /// For dropout: the random key, and the counter of each query's first weight.
  Tensor random_key_;
  Tensor row_counters_;
  std::vector<ScoreBlock> blocks_;
};

}  // namespace treadle::detail
