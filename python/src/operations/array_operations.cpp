// The operations that take NumPy's arguments.
#include <vector>

#include "arguments.hpp"
#include "operations/arrays.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"

namespace treadle::python {
namespace {

using OptionalAxis = std::optional<std::int64_t>;
using PadWidth = Annotated<"int | Sequence[int] | Sequence[int | Sequence[int]]">;
using PadMode = Choice<"'constant', 'edge', 'reflect', 'symmetric', 'wrap'">;
using TensorSequence = nb::typed<nb::iterable, Tensor>;

TensorObject apply_binary(BinaryOp op, const Operand& a, const Operand& b, OptionalTensor out) {
  return compute(
      out, [&] { return binary(op, a, b, {*out}); }, a, b);
}

TensorObject concatenate_items(const TensorSequence& items, OptionalAxis axis, OptionalTensor out) {
  std::vector<Tensor> tensors = tensors_in("concatenate", items);
  return compute(out, [&] {
    if (!axis) std::ranges::transform(tensors, tensors.begin(), [](auto& x) { return flatten(x); });
    return concatenate(tensors, {axis.value_or(0), *out});
  });
}

TensorObject stack_items(const TensorSequence& items, std::int64_t axis, OptionalTensor out) {
  const std::vector<Tensor> tensors = tensors_in("stack", items);
  return compute(out, [&] { return stack(tensors, {axis, *out}); });
}

nb::typed<nb::list, Tensor> split_at(const Tensor& x, const DimsObject& places, std::int64_t axis) {
  std::vector<Tensor> parts;
  if (is_integer(places) || !is_sequence(places)) {
    parts = split(x, to_integer(places), {axis});
  } else {
    std::vector<std::int64_t> indices;
    for (const nb::handle index : places) indices.push_back(to_integer(index));
    parts = split(x, indices, {axis});
  }
  nb::list list;
  for (Tensor& part : parts) list.append(to_object(std::move(part)));
  return list;
}

std::pair<std::int64_t, std::int64_t> before_and_after(nb::handle width) {
  const Dims sizes = to_dims(width);
  if (sizes.empty() || sizes.size() > 2) {
    throw ShapeError("pad: a width must be one number or (before, after), got " + to_string(sizes));
  }
  return {sizes[0], sizes.back()};
}

TensorObject pad_by(const Tensor& x, const PadWidth& pad_width, const PadMode& mode, Scalar value,
                    OptionalTensor out) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths;
  if (is_integer(pad_width) || !is_sequence(pad_width) ||
      (nb::len(pad_width) > 0 && is_integer(pad_width[0]))) {
    widths.push_back(before_and_after(pad_width));
  } else {
    for (const nb::handle width : pad_width) widths.push_back(before_and_after(width));
  }
  return compute(out, [&] { return pad(x, widths, {mode, value, *out}); });
}

ShapeTuple broadcast_all(const nb::args& shapes) {
  Shape result;
  for (const nb::handle shape : shapes) result = broadcast_shapes(result, to_dims(shape));
  return to_tuple(result);
}

void bind_views(nb::module_& module) {
  module.def(
      "reshape",
      [](const Tensor& x, const Shape& shape, std::optional<bool> copy) {
        return compute(
            {}, [&] { return reshape(x, shape, {copy}); }, x);
      },
      "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
      "The same elements in another shape: a view if the strides allow one, else a\n"
      "copy. One size may be -1. `copy=True` always copies, and `copy=False` never does.");
  module.def(
      "flatten",
      [](const Tensor& x, std::int64_t start_axis, std::int64_t end_axis) {
        return compute(
            {},
            [&] {
              return flatten(x, {start_axis, end_axis});
            },
            x);
      },
      "x"_a, "start_axis"_a = 0, "end_axis"_a = -1,
      "A `reshape` that joins the axes from `start_axis` to `end_axis`, both included.");
  module.def("transpose", &transpose, "x"_a, "axes"_a = nb::none(),
             "A view with the axes in the order of `axes`, by default reversed.");
  module.attr("permute") = module.attr("transpose");
  module.attr("permute_dims") = module.attr("transpose");
  module.def("matrix_transpose", &matrix_transpose, "x"_a,
             "A view with the last two axes swapped.");
  module.def("swapaxes", &swapaxes, "x"_a, "axis1"_a, "axis2"_a, "A view with two axes swapped.");
  module.def("broadcast_to", &broadcast_to, "x"_a, "shape"_a,
             "A view of `x` broadcast to `shape`. It is read-only if it repeats elements.");
  module.def("squeeze", &squeeze, "x"_a, "axis"_a = nb::none(),
             "A view without the given axes of size 1, by default all of them.");
  module.def("expand_dims", &expand_dims, "x"_a, "axis"_a,
             "A view with a new axis of size 1 at each given position.");
  module.def("split", &split_at, "x"_a, "indices_or_sections"_a, "axis"_a = 0,
             "Views along `axis`: that many equal parts, or the parts cut before each index.");
}

}  // namespace

void bind_arithmetic(nb::module_& module) {
  bind_table_rows(module, Family::arithmetic);
  nb::enum_<BinaryOp>(module, "BinaryOp", "Names an operation for binary().")
      .value("add", BinaryOp::add)
      .value("subtract", BinaryOp::subtract)
      .value("multiply", BinaryOp::multiply)
      .value("divide", BinaryOp::divide)
      .value("pow", BinaryOp::pow)
      .value("maximum", BinaryOp::maximum)
      .value("minimum", BinaryOp::minimum)
      .value("equal", BinaryOp::equal)
      .value("not_equal", BinaryOp::not_equal)
      .value("less", BinaryOp::less)
      .value("less_equal", BinaryOp::less_equal)
      .value("greater", BinaryOp::greater)
      .value("greater_equal", BinaryOp::greater_equal)
      .value("logical_and", BinaryOp::logical_and)
      .value("logical_or", BinaryOp::logical_or);
  module.def("binary", &apply_binary, "op"_a, "a"_a, "b"_a, out_argument(),
             "The elementwise operation on `a` and `b` that `op`, a `BinaryOp`, names.");
  module.def(
      "round",
      [](const Tensor& x, std::int64_t decimals, OptionalTensor out) {
        return compute(
            out, [&] { return round(x, {.decimals = decimals, .out = *out}); }, x);
      },
      "x"_a, "decimals"_a = 0, out_argument(),
      "`x` with that many digits after the point, in the same type. From halfway, it goes\n"
      "to the even neighbour.");
  module.def(
      "clip",
      [](const Tensor& x, const Operand& min, const Operand& max, OptionalTensor out) {
        return compute(
            out, [&] { return clip(x, min, max, {*out}); }, x, min, max);
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(), out_argument(),
      "`x` within the bounds, each of which is a number, a tensor or None.");
  module.def(
      "where",
      [](const Tensor& condition, const Operand& x, const Operand& y, OptionalTensor out) {
        return compute(
            out, [&] { return where(condition, x, y, {*out}); }, condition, x, y);
      },
      "condition"_a, "x"_a, "y"_a, out_argument(),
      "`x` where the condition holds, else `y`. Either may be a number.");
}

void bind_matmul(nb::module_& module) {
  module.def(
      "matmul",
      [](const Tensor& a, const Tensor& b, OptionalTensor out, std::optional<Precision> precision) {
        return compute(
            out,
            [&] {
              return matmul(a, b, {*out, precision});
            },
            a, b);
      },
      "a"_a, "b"_a, out_argument(), nb::kw_only(), "precision"_a = nb::none(),
      "NumPy's product: leading axes broadcast, and a vector is a row or a column.");
}

void bind_reductions(nb::module_& module) {
  bind_table_rows(module, Family::reductions);
  bind_statistics(module);
}

void bind_layout(nb::module_& module) {
  bind_views(module);
  module.def("broadcast_shapes", &broadcast_all, "shapes"_a,
             nb::sig("def broadcast_shapes(*shapes: int | Sequence[int]) -> tuple[int, ...]"),
             "The shape that the given shapes broadcast to.");
  module.def("is_broadcastable", &is_broadcastable, "a"_a, "b"_a,
             "Whether two shapes broadcast together.");
  module.def(
      "contiguous",
      [](const Tensor& x, OptionalTensor out) {
        return compute(
            out, [&] { return contiguous(x, {*out}); }, x);
      },
      "x"_a, out_argument(), "`x` if it is row-major, else a row-major copy.");
  module.def("concatenate", &concatenate_items, "tensors"_a, "axis"_a.none() = 0, out_argument(),
             "The tensors, joined along an axis that they have. With `axis=None`, each is taken\n"
             "as flat.");
  module.attr("concat") = module.attr("concatenate");
  module.def("stack", &stack_items, "tensors"_a, "axis"_a = 0, out_argument(),
             "The tensors, which have one shape, joined along a new axis.");
  module.def(
      "pad", &pad_by, "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(),
      "constant_values"_a = 0, out_argument(),
      "`x` with a border. `pad_width` is (before, after) for each axis, or one pair for\n"
      "all. `mode` is `\"constant\"`, `\"edge\"`, `\"reflect\"`, `\"symmetric\"` or `\"wrap\"`,\n"
      "as in NumPy.");
  module.def(
      "take",
      [](const Tensor& x, const DataObject& places, OptionalAxis axis, OptionalTensor out) {
        const Tensor indices = to_indices(places, x.device());
        return compute(out, [&] { return take(x, indices, {axis, *out}); });
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(), out_argument(),
      "The slices of `x` at `indices` along `axis`. With no axis, `x` is taken as flat.");
  module.def(
      "take_along_axis",
      [](const Tensor& x, const Tensor& indices, OptionalAxis axis, OptionalTensor out) {
        return compute(out, [&] { return take_along_axis(x, indices, {axis, *out}); });
      },
      "x"_a, "indices"_a, "axis"_a.none() = -1, out_argument(),
      "One element along `axis` for each of `indices`, which has as many axes as `x`.");
}

}  // namespace treadle::python
