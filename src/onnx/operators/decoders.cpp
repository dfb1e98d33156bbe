// Rotary embeddings, and attention that keeps a cache of keys and values.
#include <cmath>

#include "onnx/operators/attention.hpp"
#include "ops/indexing/steps.hpp"

namespace treadle::detail::onnx {
namespace {

/// The cosines and sines are (batch, length, pairs). The rest of a longer head stays as it is.
Tensor rotate_pairs(const Tensor& heads, const Tensor& cosines, const Tensor& sines,
                    bool is_interleaved) {
  require_rank("the cosines for each position", cosines, 3, 3);
  const std::int64_t pairs = cosines.shape()[2];
  if (sines.shape() != cosines.shape() || 2 * pairs > heads.shape()[3]) {
    fail<ShapeError>("cosines of shape {} and sines of shape {} do not fit heads of size {}",
                     cosines.shape(), sines.shape(), heads.shape()[3]);
  }
  const std::int64_t side = is_interleaved ? -1 : -2;
  Shape shape = slice_dims(heads.shape(), 0, 3);
  shape.push_back(is_interleaved ? pairs : 2);
  shape.push_back(is_interleaved ? 2 : pairs);
  const Tensor x = reshape(widened(along(heads, 3, Slice{0, 2 * pairs})), shape);
  const Tensor signs = placed_along(arange(-1, 2, 2, {x.dtype(), x.device()}), 5 + side, 5);
  const auto placed = [&](const Tensor& table) { return expand_dims(expand_dims(table, 1), side); };
  const Tensor turned = x * placed(cosines) + flip(x, side) * signs * placed(sines);
  Tensor y = flatten(converted(turned, heads.dtype()), {3, 4});
  if (2 * pairs == heads.shape()[3]) return y;
  return concatenate({y, along(heads, 3, Slice{2 * pairs, heads.shape()[3]})}, {3});
}

void require_rotary_width(In in, const Tensor& heads, const Tensor& cosines) {
  const std::int64_t given = in.integer("rotary_embedding_dim", 0);
  const std::int64_t width = given != 0 ? given : heads.shape()[3];
  if (2 * cosines.shape()[2] != width) {
    fail<ShapeError>("cos_cache must have a column for each pair of {} values, got {}", width,
                     cosines.shape()[2]);
  }
}

Tensor standard_rotary_embedding(In in) {
  const Tensor x = split_heads(in, in[0], "num_heads");
  const auto table = [&](std::size_t i) { return in.has(3) ? embedding(in[3], in[i]) : in[i]; };
  const Tensor cosines = table(1);
  const Tensor y = rotate_pairs(x, cosines, table(2), in.flag("interleaved"));
  require_rotary_width(in, x, cosines);
  return in.layout(0).ndim() == 3 ? join_heads(y) : y;
}

/// (batch or 1, length), counting on from each of `first`.
Tensor positions_from(const Tensor& first, std::int64_t length) {
  return reshape(converted(first, int64), {-1, 1}) + arange(length, {int64, first.device()});
}

/// Its heads may follow from the table's width, and one position may stand for the first.
Tensor microsoft_rotary_embedding(In in) {
  Tensor x = in[0];
  require_rank("cos_cache", in.layout(2), 2, 2);
  if (x.ndim() == 3 && in.integer("num_heads", 0) == 0) {
    x = swapaxes(reshape(x, {x.shape()[0], x.shape()[1], -1, 2 * in.layout(2).shape()[1]}), 1, 2);
  }
  x = split_heads(in, x, "num_heads");
  Tensor positions = in[1];
  if (positions.ndim() < 2) positions = positions_from(reshape(positions, {1}), x.shape()[2]);
  const Tensor cosines = embedding(positions, in[2]);
  const Tensor y = rotate_pairs(x, cosines, embedding(positions, in[3]), in.flag("interleaved"));
  require_rotary_width(in, x, cosines);
  return in.layout(0).ndim() == 3 ? join_heads(y) : y;
}

/// The inputs of GroupQueryAttention, from the fourth on.
enum GroupedInput : std::uint8_t {
  past_key_input = 3,
  past_value_input,
  last_keys_input,
  cosines_input = 7,
  sines_input,
  positions_input,
  bias_input,
};

/// The query, the key and the value, which the first input may hold side by side.
Tensors grouped_heads(In in) {
  require_rank("query", in.layout(0), 3, 3);
  Tensors parts{in[0], in[1], in[2]};
  if (!in.has(1) && !in.has(2)) {
    const std::int64_t heads = in.count("num_heads");
    const std::int64_t key_heads = in.count("kv_num_heads");
    const std::int64_t size = parts[0].shape()[2] / (heads + 2 * key_heads);
    parts = split(parts[0], {heads * size, (heads + key_heads) * size}, {2});
  } else if (!in.has(1) || !in.has(2)) {
    fail<FormatError>("key and value must both be given, or both be packed with the query");
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = split_heads(in, parts[i], i == 0 ? "num_heads" : "kv_num_heads");
    if (parts[i].shape()[2] != parts[0].shape()[2]) refuse_form("more or fewer keys than queries");
  }
  return parts;
}

/// `capacity` rows: those of `past` before the first of `positions`, `x` at those, and then zeros.
Tensor cache_with(const Tensor& past, const Tensor& x, const Tensor& positions,
                  std::int64_t capacity) {
  Shape shape = x.shape();
  shape[2] = capacity;
  Tensor cache = zeros(shape, {x.dtype(), x.device()});
  const Tensor places = reshape(positions, {-1, 1, x.shape()[2], 1});
  if (past.defined()) {
    const Tensor is_kept = positions_along(past, 2) < along(places, 2, Slice{0, 1});
    along(cache, 2, Slice{0, past.shape()[2]}).assign(where(is_kept, past, 0));
  }
  put_along_axis(cache, places, x, {2});
  return cache;
}

/// The first query's position in each batch. On a GPU, one that is refused becomes 0 meanwhile.
Tensor first_positions(const Tensor& last_keys, std::int64_t length, std::int64_t total) {
  const Tensor first = converted(flatten(last_keys), int64) + (1 - length);
  // See core/requirement.hpp.
  Call check = index_check(
      "GroupQueryAttention: seqlens_k + 1 must be from the number of queries to "
      "total_sequence_length",
      first, total - length + 1, {.wraps_negative = false});
  return run_bare(check, first.shape(), int64);
}

/// The lengths stay on the device. So a cache of one size serves every position in one trace.
Tensors group_query_attention(In in) {
  Tensors heads = grouped_heads(in);
  const std::int64_t batch = heads[0].shape()[0];
  const std::int64_t length = heads[0].shape()[2];
  const std::int64_t total = in.integer("total_sequence_length");
  if (length < 1 || total < length) {
    fail<ShapeError>("there must be from 1 to total_sequence_length = {} queries, got {}", total,
                     length);
  }
  require_length("seqlens_k", in.layout(last_keys_input).size(), batch);
  std::int64_t capacity = total;
  for (const GroupedInput past : {past_key_input, past_value_input}) {
    if (!in.has(past)) continue;
    require_rank("a past key or value", in.layout(past), 4, 4);
    capacity = std::max(capacity, in.layout(past).shape()[2]);
  }
  // A first prompt is padded on the right, so all of its rows start at 0.
  const Tensor first = total == length ? zeros({batch}, in.made_as(int64))
                                       : first_positions(in[last_keys_input], length, total);
  const Tensor key_lengths = first + length;
  const Tensor positions = positions_from(first, length);

  if (in.flag("do_rotary")) {
    if (!in.has(cosines_input) || !in.has(sines_input)) {
      fail<FormatError>("do_rotary needs cos_cache and sin_cache");
    }
    const Tensor turns = in.has(positions_input) ? in[positions_input] : positions;
    const Tensor cosines = embedding(turns, in[cosines_input]);
    const Tensor sines = embedding(turns, in[sines_input]);
    for (const int i : {0, 1}) {
      heads[i] = rotate_pairs(heads[i], cosines, sines, in.flag("rotary_interleaved"));
    }
  }
  const Tensor& query = heads[0];
  const Tensor keys = cache_with(in[past_key_input], heads[1], positions, capacity);
  const Tensor values = cache_with(in[past_value_input], heads[2], positions, capacity);

  const double given_scale = in.real("scale", 0);
  const double scale = given_scale != 0 ? given_scale : 1 / std::sqrt(query.shape()[3]);
  const auto ages = [&] {
    return reshape(positions, {batch, 1, length, 1}) - arange(total, in.made_as(int64));
  };
  Tensor mask = in[bias_input];
  if (const std::int64_t window = in.integer("local_window_size", -1); window >= 0) {
    mask = narrowed(mask, ages() < window);
  }
  const Tensor live_keys = along(keys, 2, Slice{0, total});
  const Tensor live_values = along(values, 2, Slice{0, total});
  const Tensor y = in.real("softcap", 0) > 0
                       ? attend_by_scores(in, query, live_keys, live_values,
                                          narrowed(mask, ages() >= 0), scale)[0]
                       : scaled_dot_product_attention(query, live_keys, live_values, mask,
                                                      {.is_causal = true,
                                                       .scale = scale,
                                                       .enable_gqa = true,
                                                       .key_lengths = key_lengths});
  return {join_heads(y), keys, values};
}

}  // namespace

Operators decoder_operators() {
  return {
      {"RotaryEmbedding(X, cos_cache, sin_cache, position_ids?) interleaved num_heads "
       "rotary_embedding_dim",
       standard_rotary_embedding},
      {"com.microsoft.RotaryEmbedding(input, position_ids, cos_cache, sin_cache) interleaved "
       "is_packed_batching=0 num_heads rotary_embedding_dim",
       microsoft_rotary_embedding},
      {"com.microsoft.GroupQueryAttention(query, key?, value?, past_key?, past_value?, seqlens_k, "
       "#total_sequence_length, cos_cache?, sin_cache?, position_ids?, attention_bias?) ->3 "
       "causal=1 do_rotary kv_num_heads local_window_size num_heads qk_output=0 "
       "rotary_interleaved scale smooth_softmax=0|-1 softcap",
       group_query_attention, Trait::grows},
  };
}

}  // namespace treadle::detail::onnx
