#include <cmath>

#include "ops/indexing/steps.hpp"
#include "ops/matmul.hpp"
#include "ops/network/attention_blocks.hpp"
#include "runtime/history.hpp"
#include "runtime/seeds.hpp"
#include "runtime/tracing.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view attention_op = "scaled_dot_product_attention";

struct AttentionInputs {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor mask;
  /// With the axes of the result, or none.
  Tensor key_lengths;
};

std::int64_t heads_of(const Tensor& x) { return x.ndim() < 3 ? 0 : x.shape()[x.ndim() - 3]; }

/// The batch axes of `x`. With `grouped`, it counts as having the query's heads.
Shape batch_of(const Tensor& x, const Tensor& query, bool grouped) {
  Shape batch = slice_dims(x.shape(), 0, x.shape().size() - 2);
  if (!grouped) return batch;
  if (heads_of(x) == 0 || heads_of(query) == 0 || heads_of(query) % heads_of(x) != 0) {
    fail<ShapeError>("{}: with enable_gqa, heads (axis -3) must divide the query's, got {} and {}",
                     attention_op, x.shape(), query.shape());
  }
  batch.back() = heads_of(query);
  return batch;
}

/// Also checks the mask.
Shape attention_shape(const AttentionInputs& in, bool grouped) {
  std::optional<Shape> scores =
      try_broadcast(batch_of(in.query, in.query, false), batch_of(in.key, in.query, grouped));
  const Shape value_batch = batch_of(in.value, in.query, grouped);
  std::optional<Shape> shape = scores ? try_broadcast(*scores, value_batch) : std::nullopt;
  if (!scores || !shape) {
    fail<ShapeError>("{}: batch axes must broadcast, got {}, {} and {}", attention_op,
                     in.query.shape(), in.key.shape(), in.value.shape());
  }
  const std::int64_t queries = in.query.shape()[in.query.ndim() - 2];
  scores->append(Shape{queries, in.key.shape()[in.key.ndim() - 2]});
  shape->append(Shape{queries, in.value.shape().back()});
  if (!in.mask.defined()) return *shape;
  if (!broadcasts_to(in.mask.shape(), *scores)) {
    fail<ShapeError>("{}: attn_mask must broadcast to {}, got {}", attention_op, *scores,
                     in.mask.shape());
  }
  if (in.mask.dtype() != bool_)
    require_float(attention_op, "an attn_mask that is not bool", in.mask);
  return *shape;
}

/// Each head of `x` repeated, so that it has `heads` of them.
Tensor with_heads(const Tensor& x, std::int64_t heads) {
  if (heads_of(x) == heads || heads_of(x) == 1) return x;
  Shape repeated = x.shape();
  repeated.insert(repeated.size() - 2, heads / heads_of(x));
  return flatten(broadcast_to(expand_dims(x, -3), repeated), {.start_axis = -4, .end_axis = -3});
}

/// The head axis as (groups, heads in each). A lone head stands for all.
Shape in_groups(Shape shape, std::int64_t groups) {
  const std::size_t axis = shape.size() - 3;
  const std::int64_t count = std::min(groups, shape[axis]);
  shape[axis] /= count;
  shape.insert(axis, count);
  return shape;
}

/// Dropout acts on the weights, so they are stored, a block at a time. The tape keeps only the
/// random key, from which the gradient draws the same again.
Tensor attend_with_dropout(Call& call, const Shape& shape, DType dtype) {
  const Device device = call.inputs[0].device();
  Tracer* tracer = active_tracer();
  call.inputs.push_back(tracer != nullptr
                            ? tracer->fresh_key(device)
                            : full({}, static_cast<std::int64_t>(fresh_seed()), {int64, device}));
  call.out = empty(shape, {dtype, device});
  {
    const no_grad unrecorded;
    const AttentionBlocks all(attention_op, std::get<Attention>(call.primitive), call.inputs,
                              shape);
    const Tensor value = as_type(all.value(), compute_type(dtype));
    for (const ScoreBlock& block : all.blocks()) {
      Product product(attention_op, all.dropped(block, all.weights(block), value.dtype()),
                      block.of_keys(value));
      product.run(product.result(), dtype, block.of_queries(call.out));
    }
  }
  const Tensor* tracked = std::ranges::find_if(call.inputs, history_of);
  if (tracked != call.inputs.end() && is_recording()) history_of(*tracked)->record(call);
  return call.out;
}

Tensor attend(const AttentionInputs& in, const Attention& attention, const Shape& shape,
              DType dtype, const Tensor& out) {
  Call call(attention_op, attention);
  call.inputs = {as_type(in.query, dtype), as_type(in.key, dtype), as_type(in.value, dtype)};
  if (attention.has_mask) call.inputs.push_back(in.mask);
  if (attention.has_key_lengths) call.inputs.push_back(in.key_lengths);
  Formula(call).result(dtype);
  if (attention.dropout == 0) return dispatch(call, shape, dtype, out);
  if (out.defined()) check_out(attention_op, out, shape, dtype);
  const Tensor result = attend_with_dropout(call, shape, dtype);
  return out.defined() ? deliver(attention_op, result, dtype, out) : result;
}

/// A new axis lets each head of the key and value broadcast over its group of the query's.
Tensor attend_in_groups(const AttentionInputs& in, const Attention& attention, const Shape& shape,
                        DType dtype, const Tensor& out) {
  const std::int64_t groups = heads_of(in.key);
  const auto split = [&](const Tensor& x) {
    return x.defined() && x.ndim() >= 3 ? reshape(x, in_groups(x.shape(), groups)) : x;
  };
  if (out.defined()) check_out(attention_op, out, shape, dtype);
  const Tensor result = attend(
      {split(in.query), split(in.key), split(in.value), split(in.mask), split(in.key_lengths)},
      attention, in_groups(shape, groups), dtype, split(out));
  return out.defined() ? out : reshape(result, shape);
}

/// `lengths` with the axes of a result of `shape`. One that is not from 0 to `keys` is an error.
Tensor checked_key_lengths(const Tensor& lengths, const Shape& shape, std::int64_t keys) {
  if (!is_integer(lengths.dtype())) {
    fail<DTypeError>("{}: key_lengths must be integers, got {}", attention_op, lengths.dtype());
  }
  const bool is_per_batch = shape.size() > 2 && lengths.shape() == Shape{shape[0]};
  if (lengths.size() != 1 && !is_per_batch) {
    fail<ShapeError>("{}: key_lengths must hold one length, or one for each batch of {}, got {}",
                     attention_op, shape, lengths.shape());
  }
  Shape aligned = filled_dims(shape.size(), 1);
  aligned[0] = lengths.size();
  const Tensor flat = as_indices(flatten(lengths));
  // See core/requirement.hpp.
  Call check =
      index_check("scaled_dot_product_attention: key_lengths must be from 0 to the number of keys",
                  flat, keys + 1, {.wraps_negative = false});
  run_bare(check, flat.shape(), flat.dtype());
  return reshape(flat, aligned);
}

/// Rows of one zero in place of empty rows, which have the same products.
Tensor with_zero_rows(const Tensor& x) {
  Shape shape = x.shape();
  shape.back() = 1;
  return broadcast_to(zeros({1}, {x.dtype(), x.device()}), shape);
}

}  // namespace

}  // namespace detail

using namespace detail;

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& attn_mask, const AttentionOptions& options) {
  if (query.ndim() < 2 || key.ndim() < 2 || value.ndim() < 2 ||
      query.shape().back() != key.shape().back() ||
      key.shape()[key.ndim() - 2] != value.shape()[value.ndim() - 2]) {
    fail<ShapeError>(
        "{}: query, key and value must be (..., L, E), (..., S, E) and (..., S, V), "
        "got {}, {} and {}",
        attention_op, query.shape(), key.shape(), value.shape());
  }
  require_float(attention_op, "query", query);
  require_float(attention_op, "key", key);
  require_float(attention_op, "value", value);
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1)) {
    fail<ArgumentError>("{}: dropout_p must be between 0 and 1, got {}", attention_op,
                        options.dropout_p);
  }
  AttentionInputs in{query, key, value, attn_mask, options.key_lengths};
  const Shape shape = attention_shape(in, options.enable_gqa);
  const DType dtype = promote(promote(query.dtype(), key.dtype()), value.dtype());
  bring_together(attention_op, options.out, in.query, in.key, in.value, in.mask, in.key_lengths);
  if (query.shape().back() == 0) {
    in.query = with_zero_rows(in.query);
    in.key = with_zero_rows(in.key);
  }
  const auto width = static_cast<double>(in.query.shape().back());
  Attention attention{options.scale.value_or(1 / std::sqrt(width)), options.is_causal,
                      attn_mask.defined(), in.key_lengths.defined()};
  if (element_count(shape) > 0 && key.shape()[-2] > 0) attention.dropout = options.dropout_p;
  if (attention.has_key_lengths) {
    in.key_lengths = checked_key_lengths(in.key_lengths, shape, key.shape()[-2]);
  }
  if (options.enable_gqa) {
    if (heads_of(key) == heads_of(value) && shape.size() < max_rank) {
      return attend_in_groups(in, attention, shape, dtype, options.out);
    }
    in.key = with_heads(in.key, heads_of(query));
    in.value = with_heads(in.value, heads_of(query));
  }
  return attend(in, attention, shape, dtype, options.out);
}

}  // namespace treadle
