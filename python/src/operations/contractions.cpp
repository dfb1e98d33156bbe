// Sums of products over chosen axes.
#include "operations/arrays.hpp"
#include "treadle/products.hpp"

namespace treadle::python {
namespace {

using TensordotAxes = Annotated<"int | Sequence[int | Sequence[int]]">;

TensorObject tensordot_over(const Tensor& a, const Tensor& b, const TensordotAxes& axes,
                            OptionalTensor out, std::optional<Precision> precision) {
  const MatmulOptions options{*out, precision};
  if (is_integer(axes) || !is_sequence(axes)) {
    const std::int64_t count = to_integer(axes);
    return compute(out, [&] { return tensordot(a, b, count, options); });
  }
  if (nb::len(axes) != 2) {
    throw ArgumentError("tensordot: axes must be a number, or a list for each operand, got " +
                        std::string(nb::repr(axes).c_str()));
  }
  const Dims a_axes = to_dims(axes[0]);
  const Dims b_axes = to_dims(axes[1]);
  return compute(out, [&] { return tensordot(a, b, a_axes, b_axes, options); });
}

TensorObject einsum_of(const std::string& subscripts, const nb::args& items, OptionalTensor out,
                       std::optional<Precision> precision) {
  const std::vector<Tensor> operands = tensors_in("einsum", items);
  const MatmulOptions options{*out, precision};
  return compute(out, [&] { return einsum(subscripts, operands, options); });
}

}  // namespace

void bind_contractions(nb::module_& module) {
  module.def(
      "vecdot",
      [](const Tensor& a, const Tensor& b, std::int64_t axis, OptionalTensor out) {
        return compute(out, [&] { return vecdot(a, b, {axis, *out}); });
      },
      "a"_a, "b"_a, nb::kw_only(), "axis"_a = -1, out_argument(),
      "The dot products of the vectors along `axis`. The other axes broadcast.");
  module.def("tensordot", &tensordot_over, "a"_a, "b"_a, "axes"_a = 2, nb::kw_only(),
             out_argument(), "precision"_a = nb::none(),
             "Sums products over the last `axes` axes of `a` and as many first ones of `b`, or\n"
             "over a list of axes for each. The result has the other axes of `a`, then of `b`.");
  module.def("einsum", &einsum_of, "subscripts"_a, "operands"_a, out_argument(),
             "precision"_a = nb::none(),
             nb::sig("def einsum(subscripts: str, *operands: treadle.Tensor, out: treadle.Tensor | "
                     "None = None, precision: treadle.Precision | None = None) -> treadle.Tensor"),
             "NumPy's Einstein summation, as in `einsum(\"bij,bjk->bik\", a, b)`. It takes `...`,\n"
             "a repeated letter for a diagonal, and subscripts without `->`.\n\n"
             "Operands are multiplied in pairs, in an order that keeps the partial products\n"
             "small. The result is never a view.");
}

}  // namespace treadle::python
