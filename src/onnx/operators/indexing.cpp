// Operators that read or write at positions which tensors hold.
#include "onnx/operators/common.hpp"
#include "treadle/sorting.hpp"

namespace treadle::detail::onnx {
namespace {

Tensor gathered(In in) {
  const std::int64_t axis = in.axis(0);
  const Operand index = in.operand(1);
  if (index.is_scalar()) return along(in[0], axis, index.scalar().as<std::int64_t>());
  return take(in[0], index.tensor(), {axis});
}

/// The part of `x` that `indices` spans on its other axes.
Tensor spanned_by(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  require_rank("indices", indices, x.ndim(), x.ndim());
  std::vector<Index> items;
  for (const std::int64_t size : indices.shape()) items.emplace_back(Slice{0, size});
  items[axis] = Slice{};
  return x(items);
}

Tensor elements_at(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  return take_along_axis(spanned_by(x, indices, axis), indices, {axis});
}

/// The last axis of `indices` holds coordinates in `x`, after its batch axes.
Selection slices_at(const Tensor& x, const Tensor& indices, std::int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= indices.ndim() || indices.shape().back() < 1 ||
      indices.shape().back() > x.ndim() - batch_axes) {
    fail<ShapeError>("indices of shape {} with {} batch axes do not fit data of shape {}",
                     indices.shape(), batch_axes, x.shape());
  }
  const Tensors coordinates = unstack(indices, {-1});
  std::vector<AdvancedIndex> items;
  for (std::int64_t axis = 0; axis < batch_axes; ++axis) {
    items.emplace_back(positions_along(coordinates[0], axis));
  }
  items.insert(items.end(), coordinates.begin(), coordinates.end());
  return {x, items};
}

/// `x`, with each of `updates` combined into the element at its flat position.
Tensor reduced_into(const Tensor& x, const Tensor& positions, const Tensor& updates,
                    std::string_view reduction) {
  const Tensor places = flatten(positions);
  const Tensor values = flatten(broadcast_to(updates, positions.shape()));
  if (reduction == "add") return reshape(index_add(flatten(x), 0, places, values), x.shape());
  // The last write to a place wins, so the extreme one goes last.
  const Tensor order = argsort(values, {.descending = reduction == "min"});
  const Tensor extremes = x.copy();
  put_along_axis(flatten(extremes), take(places, order), take(values, order));
  return reduction == "min" ? minimum(x, extremes) : maximum(x, extremes);
}

Tensor scatter_elements(In in) {
  const std::int64_t axis = in.axis(0);
  const std::string reduction = in.text("reduction", "none");
  if (reduction != "none") {
    return reduced_into(in[0], elements_at(flat_positions(in[0]), in[1], axis), in[2], reduction);
  }
  Tensor result = in[0].copy();
  put_along_axis(spanned_by(result, in[1], axis), in[1], in[2], {axis});
  return result;
}

Tensor scatter_slices(In in) {
  const std::string reduction = in.text("reduction", "none");
  if (reduction != "none") {
    return reduced_into(in[0], slices_at(flat_positions(in[0]), in[1], 0), in[2], reduction);
  }
  Tensor result = in[0].copy();
  slices_at(result, in[1], 0).assign(in[2]);
  return result;
}

Tensor scatter_into_cache(In in) {
  Tensor cache = in[0].copy();
  const Tensor update = in[1];
  require_rank("update", update, cache.ndim(), cache.ndim());
  const std::int64_t axis = in.axis(-2);
  Tensor places = positions_along(update, axis);
  if (in.has(2)) places = places + placed_along(in[2], 0, update.ndim());
  if (in.text("mode", "linear") == "circular") places = places % cache.shape()[axis];
  put_along_axis(cache, broadcast_to(places, update.shape()), update, {axis});
  return cache;
}

Tensor one_hot_of(In in) {
  const std::int64_t depth = in.count("depth");
  const Tensor indices = expand_dims(converted(in[0], int64), in.integer("axis", -1));
  const Tensor classes =
      placed_along(arange(depth, in.made_as(int64)), in.integer("axis", -1), indices.ndim());
  const Tensor values = in[2];
  return where((indices == classes) | (indices == classes - depth), values(1), values(0));
}

Tensor reverse_sequences(In in) {
  const Tensor x = in[0];
  const Tensor time = positions_along(x, in.integer("time_axis", 0));
  const Tensor lengths = placed_along(in[1], in.integer("batch_axis", 1), x.ndim());
  return take_along_axis(x, where(time < lengths, lengths - 1 - time, time),
                         {in.integer("time_axis", 0)});
}

Tensors top_k(In in) {
  const auto [values, indices] =
      topk(in[0], in.integer("k"), {.axis = in.axis(-1), .largest = in.flag("largest", true)});
  return {values, indices};
}

Tensor nonzero_coordinates(In in) {
  const Tensor x = in[0];
  if (x.ndim() > 0) return stack(nonzero(x));
  return empty({0, nonzero(flatten(x))[0].size()}, in.made_as(int64));
}

Tensor compressed(In in) {
  const Tensor kept = nonzero(flatten(in[1]))[0];
  return in.given("axis") ? take(in[0], kept, {in.axis({})}) : take(in[0], kept);
}

Tensors distinct_values(In in) {
  const auto [values, firsts, inverse, counts] = unique_all(flatten(in[0]));
  if (in.flag("sorted", true)) return {values, firsts, inverse, counts};
  const Tensor order = argsort(firsts);
  return {take(values, order), take(firsts, order), take(argsort(order), inverse),
          take(counts, order)};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather(data, indices) axis", gathered},
      {"GatherElements(data, indices) axis",
       [](In in) { return elements_at(in[0], in[1], in.axis(0)); }},
      {"GatherND(data, indices) batch_dims",
       [](In in) { return slices_at(in[0], in[1], in.integer("batch_dims", 0)).copy(); }},
      {"Scatter(data, indices, updates) axis", scatter_elements},
      {"ScatterElements(data, indices, updates) axis reduction=none|add|max|min", scatter_elements},
      {"ScatterND(data, indices, updates) reduction=none|add|max|min", scatter_slices},
      {"TensorScatter(past_cache, update, write_indices?) axis mode=linear|circular",
       scatter_into_cache},
      {"OneHot(indices, #depth, values) axis", one_hot_of, Trait::grows},
      {"ReverseSequence(input, sequence_lens) batch_axis time_axis", reverse_sequences},
      {"TopK(X, #k?) ->2 axis k largest sorted", top_k},
      {"NonZero(X)", nonzero_coordinates, Trait::waits},
      {"Compress(input, condition) axis", compressed, Trait::waits},
      {"Unique(X) ->4 sorted", distinct_values, Trait::waits},
  };
}

}  // namespace treadle::detail::onnx
