// The operations that take NumPy's arguments.
#include <vector>

#include "arguments.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"
#include "treadle/reductions.hpp"

namespace treadle::python {
namespace {

using OptionalAxis = std::optional<std::int64_t>;
using TensorSequence = nb::typed<nb::iterable, Tensor>;

TensorObject apply_binary(BinaryOp op, const Operand& a, const Operand& b, OptionalTensor out) {
  return compute(
      out, [&] { return binary(op, a, b, {*out}); }, a, b);
}

void bind_binary(nb::module_& module, nb::enum_<BinaryOp>& ops, const char* name, BinaryOp op) {
  ops.value(name, op);
  module.def(
      name,
      [op](const Operand& a, const Operand& b, OptionalTensor out) {
        return apply_binary(op, a, b, out);
      },
      "a"_a, "b"_a, out_argument());
}

void bind_unary(nb::module_& module, const char* name,
                Tensor (*operation)(const Tensor&, const OutOptions&)) {
  module.def(
      name,
      [operation](const Tensor& x, OptionalTensor out) {
        return compute(
            out, [&] { return operation(x, {*out}); }, x);
      },
      "x"_a, out_argument());
}

void bind_reduction(nb::module_& module, const char* name,
                    Tensor (*reduce)(const Tensor&, const ReduceOptions&)) {
  module.def(
      name,
      [reduce](const Tensor& x, const Axes& axis, bool keepdims, OptionalTensor out) {
        return compute(
            out, [&] { return reduce(x, {.axis = axis, .keepdims = keepdims, .out = *out}); }, x);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, out_argument());
}

void bind_join(nb::module_& module, const char* name,
               Tensor (*join)(const std::vector<Tensor>&, const JoinOptions&)) {
  module.def(
      name,
      [name, join](const TensorSequence& items, std::int64_t axis, OptionalTensor out) {
        std::vector<Tensor> tensors;
        for (const nb::handle item : items) {
          if (!is_tensor(item)) {
            throw DTypeError(std::string(name) + ": items must be tensors, got " + class_of(item));
          }
          tensors.push_back(tensor_in(item));
        }
        return compute(out, [&] { return join(tensors, {axis, *out}); });
      },
      "tensors"_a, "axis"_a = 0, out_argument());
}

nb::typed<nb::list, Tensor> split_at(const Tensor& x, nb::handle places, std::int64_t axis) {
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

TensorObject pad_by(const Tensor& x, nb::handle pad_width, const std::string& mode, Scalar value,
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
      [](const Tensor& x, const Shape& shape) {
        return compute(
            {}, [&] { return reshape(x, shape); }, x);
      },
      "x"_a, "shape"_a, "A view where the strides allow one, else a copy. One size may be -1.");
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
      "x"_a, "start_axis"_a = 0, "end_axis"_a = -1);
  module.def("transpose", &transpose, "x"_a, "axes"_a = nb::none());
  module.attr("permute") = module.attr("transpose");
  module.def("matrix_transpose", &matrix_transpose, "x"_a);
  module.def("swapaxes", &swapaxes, "x"_a, "axis1"_a, "axis2"_a);
  module.def("broadcast_to", &broadcast_to, "x"_a, "shape"_a);
  module.def("squeeze", &squeeze, "x"_a, "axis"_a = nb::none());
  module.def("expand_dims", &expand_dims, "x"_a, "axis"_a);
  module.def("split", &split_at, "x"_a, "indices_or_sections"_a, "axis"_a = 0);
}

}  // namespace

void bind_arithmetic(nb::module_& module) {
  nb::enum_<BinaryOp> ops(module, "BinaryOp", "Names an operation for binary().");
  bind_binary(module, ops, "add", BinaryOp::add);
  bind_binary(module, ops, "subtract", BinaryOp::subtract);
  bind_binary(module, ops, "multiply", BinaryOp::multiply);
  bind_binary(module, ops, "divide", BinaryOp::divide);
  bind_binary(module, ops, "pow", BinaryOp::pow);
  bind_binary(module, ops, "maximum", BinaryOp::maximum);
  bind_binary(module, ops, "minimum", BinaryOp::minimum);
  bind_binary(module, ops, "equal", BinaryOp::equal);
  bind_binary(module, ops, "not_equal", BinaryOp::not_equal);
  bind_binary(module, ops, "less", BinaryOp::less);
  bind_binary(module, ops, "less_equal", BinaryOp::less_equal);
  bind_binary(module, ops, "greater", BinaryOp::greater);
  bind_binary(module, ops, "greater_equal", BinaryOp::greater_equal);
  bind_binary(module, ops, "logical_and", BinaryOp::logical_and);
  bind_binary(module, ops, "logical_or", BinaryOp::logical_or);
  module.def("binary", &apply_binary, "op"_a, "a"_a, "b"_a, out_argument());

  bind_unary(module, "logical_not", &logical_not);
  bind_unary(module, "negative", &negative);
  bind_unary(module, "abs", &abs);
  bind_unary(module, "sqrt", &sqrt);
  bind_unary(module, "rsqrt", &rsqrt);
  bind_unary(module, "exp", &exp);
  bind_unary(module, "log", &log);
  bind_unary(module, "sin", &sin);
  bind_unary(module, "cos", &cos);
  bind_unary(module, "erf", &erf);

  module.def(
      "clip",
      [](const Tensor& x, const Operand& min, const Operand& max, OptionalTensor out) {
        return compute(
            out, [&] { return clip(x, min, max, {*out}); }, x, min, max);
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(), out_argument());
  module.def(
      "where",
      [](const Tensor& condition, const Operand& x, const Operand& y, OptionalTensor out) {
        return compute(
            out, [&] { return where(condition, x, y, {*out}); }, condition, x, y);
      },
      "condition"_a, "x"_a, "y"_a, out_argument());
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
      "a"_a, "b"_a, out_argument(), nb::kw_only(), "precision"_a = nb::none());
}

void bind_reductions(nb::module_& module) {
  bind_reduction(module, "sum", &sum);
  bind_reduction(module, "mean", &mean);
  bind_reduction(module, "max", &max);
  bind_reduction(module, "min", &min);
  bind_reduction(module, "argmax", &argmax);
  bind_reduction(module, "argmin", &argmin);
  module.def(
      "var",
      [](const Tensor& x, const Axes& axis, double ddof, bool keepdims, OptionalTensor out) {
        return compute(
            out,
            [&] { return var(x, {.axis = axis, .ddof = ddof, .keepdims = keepdims, .out = *out}); },
            x);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "ddof"_a = 0, "keepdims"_a = false,
      out_argument());
}

void bind_layout(nb::module_& module) {
  bind_views(module);
  module.def("broadcast_shapes", &broadcast_all, "shapes"_a);
  module.def("is_broadcastable", &is_broadcastable, "a"_a, "b"_a);
  bind_unary(module, "contiguous", &contiguous);
  bind_join(module, "concatenate", &concatenate);
  bind_join(module, "stack", &stack);
  module.def("pad", &pad_by, "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(),
             "constant_values"_a = 0, out_argument());
  module.def(
      "take",
      [](const Tensor& x, nb::handle places, OptionalAxis axis, OptionalTensor out) {
        const Tensor indices = to_indices(places, x.device());
        return compute(out, [&] { return take(x, indices, {axis, *out}); });
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(), out_argument());
  module.def(
      "take_along_axis",
      [](const Tensor& x, const Tensor& indices, OptionalAxis axis, OptionalTensor out) {
        return compute(out, [&] { return take_along_axis(x, indices, {axis, *out}); });
      },
      "x"_a, "indices"_a, "axis"_a.none() = -1, out_argument());
}

}  // namespace treadle::python
