// Operators that rearrange elements. Most give views.
#include "onnx/operators/common.hpp"
#include "runtime/tracing.hpp"
#include "treadle/detail/lending.hpp"

namespace treadle::detail::onnx {
namespace {

/// On the host, and written with no call of a kernel.
Tensor host_integers(const Shape& shape, std::span<const std::int64_t> values) {
  const TracerScope paused(nullptr);
  Tensor result = empty(shape, {int64, "cpu"});
  std::ranges::copy(values, static_cast<std::int64_t*>(address_of(result)));
  return result;
}

/// Each number is an axis of the input at its position, or without that input, is itself.
Tensor listed_sizes(In in) {
  const bool is_list = in.node().attribute("list") != nullptr;
  std::vector<std::int64_t> values = in.integers(is_list ? "list" : "number");
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!in.has(i)) continue;
    values[i] = in.layout(i).shape()[normalize_axis("index", values[i], in.layout(i).ndim())];
  }
  return host_integers(is_list ? Shape(std::ssize(values)) : Shape(), values);
}

Tensor sizes_of(In in) {
  const Shape& shape = in.layout(0).shape();
  const std::int64_t rank = std::ssize(shape);
  const auto bound = [&](std::int64_t given) {
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const std::int64_t start = bound(in.integer("start", 0));
  const std::int64_t end = std::max(bound(in.integer("end", rank)), start);
  return host_integers(end - start, std::span(shape.begin() + start, shape.begin() + end));
}

Tensor reshaped(In in) {
  const Tensor x = in[0];
  Shape shape = in.integers("shape");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !in.flag("allowzero")) shape[axis] = x.shape()[axis];
  }
  return reshape(x, shape);
}

Tensor flattened_to_matrix(In in) {
  const Shape& shape = in.layout(0).shape();
  const std::int64_t rank = std::ssize(shape);
  const std::int64_t axis = in.integer("axis", 1) == rank ? rank : in.axis(1);
  return reshape(in[0], {element_count(slice_dims(shape, 0, axis)),
                         element_count(slice_dims(shape, axis, rank))});
}

Tensor sliced(In in) {
  const Tensor x = in[0];
  const Dims starts = in.integers("starts");
  const Dims ends = in.integers("ends");
  const Dims steps = in.given("steps") ? Dims(in.integers("steps")) : filled_dims(starts.size(), 1);
  const Dims axes = in.axes(starts.size());
  require_length("starts", starts.size(), axes.size());
  require_length("ends", ends.size(), axes.size());
  require_length("steps", steps.size(), axes.size());
  std::vector<Index> items(x.ndim(), Slice{});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // Going backwards from before the first element takes that element, where Python takes none.
    items[axes[i]] = Slice{std::max(starts[i], -x.shape()[axes[i]]), ends[i], steps[i]};
  }
  return x(items);
}

Tensors split_up(In in) {
  const Tensor x = in[0];
  const std::int64_t axis = in.axis(0);
  const std::int64_t size = x.shape()[axis];
  const std::int64_t count = std::ssize(in.node().outputs);
  require_length("num_outputs", count, in.integer("num_outputs", count));
  std::vector<std::int64_t> lengths = in.integers("split");
  const bool is_even = lengths.empty();
  if (is_even) lengths.assign(count, ceil_div(size, count));
  require_length("split", lengths.size(), count);
  Tensors parts;
  std::int64_t start = 0;
  for (std::int64_t length : lengths) {
    if (is_even) length = std::min(length, size - start);
    if (length < 0 || length > size - start) break;
    parts.push_back(along(x, axis, Slice{start, start + length}));
    start += length;
  }
  if (start != size || std::ssize(parts) != count) {
    fail<ShapeError>("split must add up to axis {} of {}", axis, x.shape());
  }
  return parts;
}

Tensor padded(In in) {
  const Tensor x = in[0];
  const Dims axes = in.axes(x.ndim());
  const std::vector<std::int64_t> pads = in.integers("pads");
  require_length("pads", pads.size(), 2 * axes.size());
  PadWidths widths(x.ndim());
  for (std::size_t i = 0; i < axes.size(); ++i) widths[axes[i]] = {pads[i], pads[axes.size() + i]};
  Scalar value = 0;
  if (in.given("value")) value = in.real("value");
  if (in.given("constant_value")) value = in.scalar("constant_value");
  return pad_or_cut(x, widths, {in.text("mode", "constant"), value});
}

Tensor center_crop_pad(In in) {
  const Tensor x = in[0];
  const Dims axes = in.axes(x.ndim());
  const Shape shape = in.integers("shape");
  require_length("shape", shape.size(), axes.size());
  check_shape("shape", shape);
  PadWidths widths(x.ndim());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t change = shape[i] - x.shape()[axes[i]];
    widths[axes[i]] = {change / 2, change - change / 2};
  }
  return pad_or_cut(x, widths);
}

Tensor tiled(In in) {
  const Dims repeats = in.integers("repeats");
  require_length("repeats", repeats.size(), in.layout(0).ndim());
  return tile(in[0], repeats);
}

Tensor depth_to_space(In in) {
  const Tensor x = in[0];
  require_rank("input", x, 4, 4);
  const Shape& size = x.shape();
  const std::int64_t block = in.count("blocksize");
  const std::int64_t depth = size[1] / (block * block);
  const Tensor blocks =
      in.text("mode", "DCR") == "DCR"
          ? transpose(reshape(x, {size[0], block, block, depth, size[2], size[3]}),
                      {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {size[0], depth, block, block, size[2], size[3]}),
                      {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {size[0], depth, size[2] * block, size[3] * block});
}

Tensor space_to_depth(In in) {
  const Tensor x = in[0];
  require_rank("input", x, 4, 4);
  const Shape& size = x.shape();
  const std::int64_t block = in.count("blocksize");
  const Tensor blocks =
      reshape(x, {size[0], size[1], size[2] / block, block, size[3] / block, block});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {size[0], size[1] * block * block, size[2] / block, size[3] / block});
}

Axes axes_if_given(In in, std::string_view name) {
  const Dims axes = in.integers(name);
  return axes.empty() ? Axes() : Axes(axes);
}

}  // namespace

Operators layout_operators() {
  return {
      {"Shape(~data) start end", sizes_of},
      {"*Sizes(~data?...) list number", listed_sizes},
      {"Size(~data)", [](In in) { return tensor(in.layout(0).size(), in.made_as(int64)); }},
      {"Reshape(data, #shape) allowzero", reshaped},
      {"Flatten(input) axis", flattened_to_matrix},
      {"Squeeze(data, #axes?) axes",
       [](In in) { return squeeze(in[0], axes_if_given(in, "axes")); }},
      {"Unsqueeze(data, #axes?) axes",
       [](In in) { return expand_dims(in[0], in.integers("axes")); }},
      {"Transpose(data) perm", [](In in) { return transpose(in[0], axes_if_given(in, "perm")); }},
      {"Expand(input, #shape)",
       [](In in) {
         return broadcast_to(in[0], broadcast_shapes(in.layout(0).shape(), in.integers("shape")));
       },
       Trait::grows},
      {"Slice(data, #starts?, #ends?, #axes?, #steps?) starts ends axes", sliced},
      {"Split(input, #split?) ->any axis split num_outputs", split_up},
      {"Concat(inputs...) axis",
       [](In in) { return concatenate(in.tensors_from(0), {in.integer("axis")}); }},
      {"Tile(input, #repeats)", tiled, Trait::grows},
      {"Pad(data, #pads?, #constant_value?, #axes?) mode=constant|reflect|edge|wrap pads value",
       padded, Trait::grows},
      {"CenterCropPad(input_data, #shape) axes", center_crop_pad, Trait::grows},
      {"DepthToSpace(input) blocksize mode=DCR|CRD", depth_to_space},
      {"SpaceToDepth(input) blocksize", space_to_depth},
      {"Trilu(input, #k?) upper",
       [](In in) { return (in.flag("upper", true) ? triu : tril)(in[0], {in.integer("k", 0)}); }},
  };
}

}  // namespace treadle::detail::onnx
