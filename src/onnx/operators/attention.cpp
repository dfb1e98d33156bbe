#include "onnx/operators/attention.hpp"

#include <cmath>

namespace treadle::detail::onnx {

Tensor split_heads(In in, const Tensor& x, std::string_view count_name) {
  require_rank("an input", x, 3, 4);
  if (x.ndim() == 4) return x;
  const Shape& size = x.shape();
  const std::int64_t heads = in.count(count_name);
  return swapaxes(reshape(x, {size[0], size[1], heads, size[2] / heads}), 1, 2);
}

Tensor join_heads(const Tensor& x) { return flatten(swapaxes(x, 1, 2), {2, 3}); }

Tensor narrowed(const Tensor& mask, const Tensor& is_seen) {
  if (!mask.defined()) return is_seen;
  return mask.dtype() == bool_ ? mask & is_seen : where(is_seen, mask, -infinity);
}

namespace {

Tensor after_past(const Tensor& past, const Tensor& x) {
  return past.defined() ? concatenate({past, x}, {2}) : x;
}

/// Whether each query may see each key, where the first query follows `past` keys.
Tensor causal_mask(const Tensor& query, const Tensor& key, std::int64_t past) {
  const CreateOptions options{int32, query.device()};
  return arange(key.shape()[2], options) <=
         expand_dims(arange(past, past + query.shape()[2], options), 1);
}

Tensor masked_scores(const Tensor& scores, const Tensor& mask) {
  if (!mask.defined()) return scores;
  return mask.dtype() == bool_ ? where(mask, scores, -infinity) : scores + mask;
}

}  // namespace

Tensors attend_by_scores(In in, const Tensor& query, const Tensor& key, const Tensor& value,
                         const Tensor& mask, double scale) {
  const auto for_each_head = [&](const Tensor& x) {
    return repeat(widened(x), query.shape()[1] / std::max<std::int64_t>(x.shape()[1], 1),
                  {.axis = 1});
  };
  const double cap = in.real("softcap", 0);
  // ONNX 1.21 caps after the mask, which lets hidden keys back in. ONNX Runtime caps before it.
  if (cap > 0 && mask.defined() && in.wants(3)) refuse_form("the scores of a mask with softcap");
  const Tensor scores = matmul(widened(query), matrix_transpose(for_each_head(key))) * scale;
  const Tensor masked = masked_scores(cap > 0 ? tanh(scores / cap) * cap : scores, mask);
  const Tensor weights = softmax(masked);
  const Tensor has_no_key = all(masked == -infinity, {.axis = -1, .keepdims = true});
  const Tensor y = where(has_no_key, 0, matmul(weights, for_each_head(value)));
  const Tensors stages{scores, masked_scores(scores, mask), masked, weights};
  return {converted(y, query.dtype()),
          converted(stages[in.integer("qk_matmul_output_mode", 0)], query.dtype())};
}

namespace {

Tensors standard_attention(In in) {
  const Tensor query = split_heads(in, in[0], "q_num_heads");
  const Tensor key = after_past(in[4], split_heads(in, in[1], "kv_num_heads"));
  const Tensor value = after_past(in[5], split_heads(in, in[2], "kv_num_heads"));
  const std::int64_t past = in.has(4) ? in.layout(4).shape()[2] : 0;
  Tensor mask = in[3];
  if (mask.defined()) {
    // A short mask hides the keys that it leaves out.
    require_rank("attn_mask", mask, 1, 4);
    if (is_integer(mask.dtype())) mask = mask.astype(query.dtype());
    PadWidths widths(mask.ndim());
    widths.back().second = std::max<std::int64_t>(key.shape()[2] - mask.shape().back(), 0);
    mask = pad_or_cut(mask, widths, {.constant_values = lowest_of(mask.dtype())});
  }
  if (in.has(6)) {
    // Versions of ONNX differ on which key the first query then lines up with.
    if (in.flag("is_causal")) refuse_form("is_causal with nonpad_kv_seqlen");
    mask = narrowed(mask, arange(key.shape()[2], in.made_as(int64)) < placed_along(in[6], 0, 4));
  }
  const bool needs_scores = in.wants(3) || in.real("softcap", 0) > 0;
  const bool is_plainly_causal = in.flag("is_causal") && past == 0 && !needs_scores;
  if (in.flag("is_causal") && !is_plainly_causal)
    mask = narrowed(mask, causal_mask(query, key, past));
  const double scale = in.real("scale", 1 / std::sqrt(query.shape()[3]));
  Tensors results{{}, {}};
  if (needs_scores) {
    results = attend_by_scores(in, query, key, value, mask, scale);
  } else {
    results[0] =
        converted(scaled_dot_product_attention(query, key, value, mask,
                                               {.is_causal = is_plainly_causal,
                                                .scale = scale,
                                                .enable_gqa = query.shape()[1] != key.shape()[1]}),
                  query.dtype());
  }
  return {in.layout(0).ndim() == 3 ? join_heads(results[0]) : results[0], key, value, results[1]};
}

/// Which keys take part, from their counts (batch), or flags (batch, keys) or (batch, queries,
/// keys).
Tensor seen_keys(const Tensor& padding_mask, const Tensor& key) {
  const Shape& size = key.shape();
  require_rank("key_padding_mask", padding_mask, 1, 3);
  if (padding_mask.ndim() > 1) return reshape(padding_mask > 0, {size[0], 1, -1, size[2]});
  if (padding_mask.size() != size[0]) refuse_form("a key_padding_mask with start positions");
  return arange(size[2], {int64, key.device()}) < placed_along(padding_mask, 0, 4);
}

Tensors multi_head_attention(In in) {
  if (!in.has(1) || !in.has(2) || in.layout(0).ndim() != 3 || in.layout(1).ndim() > 4) {
    refuse_form("a packed query, key and value");
  }
  const std::int64_t width = in.layout(0).shape()[2];
  const Tensors biases = in.has(3) ? split(in[3], {width, 2 * width}) : Tensors();
  const auto heads_of = [&](std::size_t position) {
    const Tensor x = in[position];
    // Keys and values whose heads are apart already have their bias.
    return split_heads(in, !biases.empty() && x.ndim() == 3 ? x + biases[position] : x,
                       "num_heads");
  };
  const Tensor query = heads_of(0);
  const Tensor key = after_past(in[6], heads_of(1));
  const Tensor value = after_past(in[7], heads_of(2));
  Tensor mask = in[5];
  if (in.has(4)) {
    const Tensor bias = where(seen_keys(in[4], key), 0.0, in.real("mask_filter_value", -10000));
    mask = mask.defined() ? mask + bias : bias;
  }
  if (in.flag("unidirectional") && query.shape()[2] > 1) {
    const std::int64_t past = in.has(6) ? in.layout(6).shape()[2] : 0;
    if (past + query.shape()[2] != key.shape()[2]) {
      refuse_form("unidirectional with more or fewer new keys than queries");
    }
    mask = narrowed(mask, causal_mask(query, key, past));
  }
  const double scale = in.real("scale", 0);
  const Tensor y = scaled_dot_product_attention(
      query, key, value, mask, {.scale = scale != 0 ? std::optional(scale) : std::nullopt});
  return {join_heads(y), key, value};
}

/// softmax((Q * a) @ (K * b) * c + mask) @ V, where each factor may divide instead or be left out.
/// The file gives no shapes, so what the kernel cannot take is computed as it was spelled.
Tensor recognised_attention(In in) {
  const Tensor query = in[0];
  const Tensor transposed_key = in[1];
  const Tensor value = in[2];
  const Tensor mask = in[3];
  const std::vector<std::int64_t> divides = in.integers("divides");
  const std::array names{"a", "b", "c"};
  const std::int64_t rank = query.ndim();
  const std::int64_t axis = in.integer("axis");
  bool fits = rank >= 2 && transposed_key.ndim() == rank && value.ndim() >= 2 && query.size() > 0 &&
              (axis == -1 || axis == rank - 1) && in.type("to", query.dtype()) == query.dtype();
  if (fits && mask.defined()) {
    Shape scores = query.shape();
    scores.back() = transposed_key.shape().back();
    fits = broadcasts_to(mask.shape(), scores);
  }
  double scale = 1;
  for (std::size_t i = 0; i < names.size() && fits; ++i) {
    if (!in.has(4 + i)) continue;
    fits = in.layout(4 + i).size() == 1 && in.layout(4 + i).ndim() <= rank;
    if (fits) scale = divides[i] != 0 ? scale / in.real(names[i]) : scale * in.real(names[i]);
  }
  if (fits && scale > 0) {
    return scaled_dot_product_attention(query, matrix_transpose(transposed_key), value, mask,
                                        {.scale = scale});
  }
  const auto scaled = [&](const Tensor& x, std::size_t i) {
    if (!in.has(4 + i)) return x;
    return divides[i] != 0 ? x / in[4 + i] : x * in[4 + i];
  };
  const Tensor scores =
      masked_scores(scaled(matmul(scaled(query, 0), scaled(transposed_key, 1)), 2), mask);
  const std::int64_t first = normalize_axis("axis", axis, scores.ndim());
  Tensor weights =
      softmax(scores, {.axis = in.opset() < 13 ? axes_from(first, scores.ndim()) : first});
  weights = converted(weights, in.type("to", weights.dtype()));
  return matmul(in.flag("drops_nan") ? where(isnan(weights), 0, weights) : weights, value);
}

}  // namespace

Operators attention_operators() {
  return {
      // The softmax is in float32 at least, so `softmax_precision` may ask for that or less.
      {"Attention(Q, K, V, attn_mask?, past_key?, past_value?, nonpad_kv_seqlen?) ->4 is_causal "
       "kv_num_heads q_num_heads qk_matmul_output_mode=0|1|2|3 scale softcap "
       "softmax_precision=1|10|16",
       standard_attention},
      {"com.microsoft.MultiHeadAttention(query, key?, value?, bias?, key_padding_mask?, "
       "attention_bias?, past_key?, past_value?) ->3 mask_filter_value num_heads scale "
       "unidirectional",
       multi_head_attention},
      {"*Attention(Q, K, V, mask?, #a?, #b?, #c?) axis divides drops_nan to", recognised_attention},
  };
}

}  // namespace treadle::detail::onnx
