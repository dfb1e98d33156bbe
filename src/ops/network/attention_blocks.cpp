#include "ops/network/attention_blocks.hpp"

#include <limits>

#include "ops/matmul.hpp"
#include "treadle/treadle.hpp"

namespace treadle::detail {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// Enough for a GPU's launches to cost little, and on a CPU, few enough to stay in the cache.
std::int64_t scores_in_block(Device device) {
  return device.state().is_cpu() || device.is_software() ? 1 << 20 : 1 << 25;
}

/// The size of a block on each axis of `scores`.
Shape block_shape(const Shape& scores, bool is_causal, std::int64_t most_scores) {
  if (element_count(scores) <= most_scores) return scores;
  // Each block reads all its keys and adds to their gradients, which this many queries repay.
  constexpr std::int64_t least_queries = 128;
  // With this many blocks of queries, nearly all the hidden half of the scores is skipped.
  constexpr std::int64_t causal_steps = 8;
  const std::size_t query_axis = scores.size() - 2;
  const std::int64_t all_queries = scores[query_axis];
  const std::int64_t wanted =
      std::min(most_scores / scores.back(), is_causal ? all_queries / causal_steps : all_queries);
  Shape shape = scores;
  shape[query_axis] =
      std::min(round_up(std::max<std::int64_t>(wanted, 1), least_queries), all_queries);
  std::int64_t room = most_scores / (shape[query_axis] * shape.back());
  for (std::size_t axis = query_axis; axis-- > 0;) {
    shape[axis] = std::clamp<std::int64_t>(room, 1, scores[axis]);
    room /= scores[axis];
  }
  return shape;
}

std::vector<ScoreBlock> list_blocks(const Shape& scores, const Attention& attention,
                                    Device device) {
  const Shape most = block_shape(scores, attention.is_causal, scores_in_block(device));
  const std::size_t query_axis = scores.size() - 2;
  std::vector<ScoreBlock> blocks{{filled_dims(scores.size(), 0), scores}};
  for (std::size_t axis = 0; axis <= query_axis; ++axis) {
    for (ScoreBlock block : std::exchange(blocks, {})) {
      for (; block.first[axis] < scores[axis]; block.first[axis] += most[axis]) {
        block.count[axis] = std::min(most[axis], scores[axis] - block.first[axis]);
        blocks.push_back(block);
      }
    }
  }
  if (!attention.is_causal) return blocks;
  const std::int64_t shift = attention.has_key_lengths ? scores.back() - scores[query_axis] : 0;
  for (ScoreBlock& block : blocks) {
    const std::int64_t end = block.first[query_axis] + block.count[query_axis] + shift;
    block.count.back() = std::clamp<std::int64_t>(end, 1, scores.back());
  }
  return blocks;
}

}  // namespace

Tensor ScoreBlock::of_scores(const Tensor& x) const {
  Shape shape = x.shape();
  const std::size_t missing = count.size() - shape.size();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    shape[axis] = count[missing + axis];
    offset += first[missing + axis] * x.strides()[axis];
  }
  return view_of(x, shape, x.strides(), offset);
}

Tensor ScoreBlock::of_queries(const Tensor& x) const {
  ScoreBlock rows = *this;
  rows.count.back() = x.shape().back();
  return rows.of_scores(x);
}

Tensor ScoreBlock::of_keys(const Tensor& x) const {
  ScoreBlock rows = *this;
  rows.first[first.size() - 2] = 0;
  rows.count[count.size() - 2] = count.back();
  return rows.of_queries(x);
}

AttentionBlocks::AttentionBlocks(std::string_view op, const Attention& attention,
                                 std::span<const Tensor> inputs, const Shape& shape)
    : op_(op), attention_(attention), query_(inputs[0]), key_(inputs[1]), value_(inputs[2]) {
  const std::int64_t queries = query_.shape()[-2];
  const std::int64_t keys = key_.shape()[-2];
  const CreateOptions positions{std::max(queries, keys) < INT32_MAX ? int32 : int64,
                                query_.device()};
  Shape scores = shape;
  scores.back() = keys;
  blocks_ = list_blocks(scores, attention, query_.device());
  if (attention.has_mask) mask_ = inputs[3];
  if (attention.is_causal || attention.has_key_lengths || attention.dropout > 0)
    key_positions_ = arange(keys, positions);
  if (attention.is_causal) visible_keys_ = expand_dims(arange(1, queries + 1, positions), 1);
  if (attention.has_key_lengths) {
    const Tensor lengths = as_type(inputs[attention.key_lengths_slot()], key_positions_.dtype());
    visible_keys_ = attention.is_causal ? visible_keys_ + (lengths - queries) : lengths;
    // Dead keys and values may hold NaN.
    const Tensor is_live = expand_dims(key_positions_, 1) < lengths;
    key_ = where(is_live, key_, 0);
    value_ = where(is_live, value_, 0);
  }
  if (attention.dropout > 0) {
    random_key_ = inputs.back();
    scores.back() = 1;
    row_counters_ = reshape(arange(element_count(scores), {int64, query_.device()}) * keys, scores);
  }
}

Tensor AttentionBlocks::scores(const ScoreBlock& block) const {
  Tensor query = block.of_queries(query_);
  if (attention_.dropout > 0) {
    // Each of the result's batches has its own draws, even if they share a query and a key.
    Shape shape = block.count;
    shape.back() = query.shape().back();
    query = broadcast_to(query, shape);
  }
  Product product(op_, query, matrix_transpose(block.of_keys(key_)));
  product.make_transient();
  Formula& formula = product.formula();
  const DType dtype = compute_type(product.dtype());
  Term score = product.result() * formula.param(attention_.scale, dtype);
  if (mask_.defined()) {
    const Term entry = formula.input(block.of_scores(mask_));
    score = mask_.dtype() == bool_ ? select(entry, score, score.constant(hidden_score))
                                   : score + entry.cast(dtype);
  }
  if (visible_keys_.defined()) {
    const Term position = formula.input(block.of_scores(key_positions_));
    const Term is_seen = position < formula.input(block.of_queries(visible_keys_));
    score = select(is_seen, score, score.constant(hidden_score));
  }
  return product.run(score, dtype, {});
}

Tensor AttentionBlocks::weights(const ScoreBlock& block) const {
  const Tensor all = scores(block);
  Call call(op_, Normalize{Normalize::Kind::softmax, AxisMask{1} << (all.ndim() - 1)});
  call.inputs = {all};
  Formula formula(call);
  const Term weight = formula.result(all.dtype());
  if (attention_.has_mask || attention_.has_key_lengths) {
    const Term best = formula.input(max(all, {.axis = -1, .keepdims = true}));
    const Term sees_nothing = best == hidden_score;
    select(sees_nothing, weight.constant(0), weight).finish();
  }
  return dispatch(call, all.shape(), all.dtype(), {});
}

Term AttentionBlocks::dropped(const ScoreBlock& block, Formula& formula, Term term) const {
  const double chance = attention_.dropout;
  if (chance == 0) return term;
  const Term row = formula.input(block.of_queries(row_counters_));
  const Term counter = row + formula.input(block.of_scores(key_positions_)).cast(int64);
  const Term draw = counter.apply(Op::uniform, float32, formula.input(random_key_));
  const Term is_dropped = draw < formula.param(chance, float32);
  const Term kept = term * formula.param(chance < 1 ? 1 / (1 - chance) : 0, term.type());
  return select(is_dropped, term.constant(0), kept);
}

Tensor AttentionBlocks::dropped(const ScoreBlock& block, const Tensor& weights, DType dtype) const {
  if (attention_.dropout == 0) return as_type(weights, dtype);
  Call call(op_);
  Formula formula(call);
  dropped(block, formula, formula.input(weights)).finish();
  return dispatch(call, weights.shape(), dtype, {});
}

}  // namespace treadle::detail
