// The operations that read or write at positions which tensors hold.
#include "treadle/indexing.hpp"

#include "arguments.hpp"
#include "operations/arrays.hpp"

namespace treadle::python {
namespace {

using OptionalInteger = std::optional<std::int64_t>;
using CountsObject = Annotated<"int | treadle.Tensor | numpy.typing.ArrayLike">;

TensorTuple nonzero_coordinates(const Tensor& x, OptionalInteger size) {
  return to_tensor_tuple(unlocked([&] { return nonzero(x, {size}); }));
}

TensorObject repeat_slices(const Tensor& x, const CountsObject& repeats, OptionalInteger axis,
                           OptionalInteger size, OptionalTensor out) {
  const std::optional<Scalar> number = as_scalar(repeats);
  const Operand counts = number ? Operand(*number) : to_indices(repeats, x.device());
  return compute(out, [&] { return repeat(x, counts, {.axis = axis, .size = size, .out = *out}); });
}

}  // namespace

void bind_indexing(nb::module_& module) {
  module.def(
      "put_along_axis",
      [](const Tensor& x, const Tensor& indices, const Operand& values, OptionalInteger axis) {
        unlocked([&] { put_along_axis(x, indices, values, {axis}); });
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a.none() = -1,
      "Writes `values` into `x` where `take_along_axis` would read. Of repeated indices, the\n"
      "last wins.");
  module.def(
      "index_add",
      [](const Tensor& x, std::int64_t axis, const DataObject& places, const Operand& source,
         Scalar alpha, OptionalTensor out) {
        const Tensor indices = to_indices(places, x.device());
        return compute(out, [&] { return index_add(x, axis, indices, source, {alpha, *out}); });
      },
      "x"_a, "axis"_a, "indices"_a, "source"_a, nb::kw_only(), "alpha"_a = 1, out_argument(),
      "`x`, with `alpha` times each slice of `source` along `axis` added at its index. Repeated\n"
      "indices all count. With `out=x`, only those slices are touched.");
  module.def("nonzero", &nonzero_coordinates, "x"_a, nb::kw_only(), "size"_a = nb::none(),
             "For each axis, the coordinates of the elements that are not zero. With `size`, they\n"
             "are cut to that length or padded with zeros.");
  module.def("repeat", &repeat_slices, "x"_a, "repeats"_a, "axis"_a = nb::none(), nb::kw_only(),
             "size"_a = nb::none(), out_argument(),
             "Each slice along `axis`, as many times as one count or its own says. With no axis,\n"
             "`x` is taken as flat. With `size`, the result is cut to that length or padded with\n"
             "the last slice.");
  module.def(
      "bincount",
      [](const Tensor& x, OptionalTensor weights, std::int64_t minlength, OptionalInteger size,
         OptionalTensor out) {
        return compute(out, [&] {
          return bincount(x,
                          {.weights = *weights, .minlength = minlength, .size = size, .out = *out});
        });
      },
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0, nb::kw_only(), "size"_a = nb::none(),
      out_argument(),
      "How often each of 0, 1, 2 and so on occurs in `x`, or the sum of its `weights`. `size`\n"
      "fixes the result's length, and a value that is not below it is out of range.");
  module.def(
      "one_hot",
      [](const Tensor& indices, std::int64_t num_classes, Like<DType> dtype, OptionalTensor out) {
        return compute(out, [&] { return one_hot(indices, {num_classes, dtype.value, *out}); });
      },
      "indices"_a, "num_classes"_a = -1, nb::kw_only(), "dtype"_a = nb::none(), out_argument(),
      "A new last axis, with 1 at each index and 0 elsewhere, by default as int64. -1 classes\n"
      "stands for one more than the largest index.");
  module.def(
      "multinomial",
      [](const Tensor& weights, std::int64_t num_samples, bool replacement, const SeedObject& seed,
         OptionalTensor out) {
        const MultinomialOptions options{
            .replacement = replacement, .seed = to_optional_seed("multinomial", seed), .out = *out};
        return compute(out, [&] { return multinomial(weights, num_samples, options); });
      },
      "weights"_a, "num_samples"_a, "replacement"_a = false, nb::kw_only(), "seed"_a = nb::none(),
      out_argument(),
      "Draws positions along the last axis, with chances in proportion to the float `weights`.");
}

}  // namespace treadle::python
