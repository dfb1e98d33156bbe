#include <cmath>
#include <limits>

#include "ops/matmul.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view op = "scaled_dot_product_attention";
constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// Each head of `x` repeated, so that there is one for each head of the query.
Tensor with_heads_of(const Tensor& query, const Tensor& x) {
  const auto heads = [](const Tensor& t) { return t.ndim() < 3 ? 0 : t.shape()[t.ndim() - 3]; };
  if (heads(x) == 0 || heads(query) == 0 || heads(query) % heads(x) != 0) {
    fail<ShapeError>("{}: with enable_gqa, heads (axis -3) must divide the query's, got {} and {}",
                     op, x.shape(), query.shape());
  }
  Shape repeated = x.shape();
  repeated.insert(repeated.size() - 2, heads(query) / heads(x));
  return flatten(broadcast_to(expand_dims(x, -3), repeated), {.start_axis = -4, .end_axis = -3});
}

/// Scaled and masked, in the compute type.
Tensor scores_of(const Tensor& query, const Tensor& key, const Tensor& mask,
                 const AttentionOptions& options) {
  Product product(op, query, matrix_transpose(key));
  Formula& formula = product.formula();
  const Shape& shape = product.shape();
  const DType dtype = compute_type(product.dtype());
  const auto width = static_cast<double>(std::max<std::int64_t>(query.shape().back(), 1));
  Term score =
      product.result() * formula.param(options.scale.value_or(1 / std::sqrt(width)), dtype);
  if (mask.defined()) {
    if (!broadcasts_to(mask.shape(), shape)) {
      fail<ShapeError>("{}: attn_mask must broadcast to {}, got {}", op, shape, mask.shape());
    }
    if (mask.dtype() != bool_) require_float(op, "an attn_mask that is not bool", mask);
    const Term entry = formula.input(mask);
    score = mask.dtype() == bool_ ? select(entry, score, score.constant(minus_infinity))
                                  : score + entry.cast(dtype);
  }
  if (options.is_causal) {
    const CreateOptions positions{int32, query.device()};
    const Term row = formula.input(expand_dims(arange(shape[shape.size() - 2], positions), 1));
    const Term is_later = row < formula.input(arange(shape.back(), positions));
    score = select(is_later, score.constant(minus_infinity), score);
  }
  return product.run(score, dtype, {});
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
        op, query.shape(), key.shape(), value.shape());
  }
  require_float(op, "query", query);
  require_float(op, "key", key);
  require_float(op, "value", value);
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1)) {
    fail<ArgumentError>("{}: dropout_p must be between 0 and 1, got {}", op, options.dropout_p);
  }
  Tensor q = query;
  Tensor k = key;
  Tensor v = value;
  Tensor mask = attn_mask;
  bring_together(op, options.out, q, k, v, mask);
  if (options.enable_gqa) {
    k = with_heads_of(q, k);
    v = with_heads_of(q, v);
  }
  const Tensor scores = scores_of(q, k, mask, options);
  Product product(op, dropout(softmax(scores), {.p = options.dropout_p}), v);
  Term mixed = product.result();
  if (mask.defined() && scores.shape().back() > 0) {
    const Term best = product.formula().input(max(scores, {.axis = -1, .keepdims = true}));
    const Term has_no_key = best == minus_infinity;
    mixed = select(has_no_key, mixed.constant(0), mixed);
  }
  return product.run(mixed, promote(promote(q.dtype(), k.dtype()), v.dtype()), options.out);
}

}  // namespace treadle
