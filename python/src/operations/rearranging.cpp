// Views and copies that reorder or repeat a tensor's elements.
#include "operations/arrays.hpp"
#include "treadle/layout.hpp"

namespace treadle::python {

std::vector<Tensor> tensors_in(const char* op, nb::handle items) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : items) {
    if (!is_tensor(item)) {
      throw DTypeError(std::string(op) + ": items must be tensors, got " + class_of(item));
    }
    tensors.push_back(tensor_in(item));
  }
  return tensors;
}

TensorTuple to_tensor_tuple(std::vector<Tensor> tensors) {
  nb::list list;
  for (Tensor& tensor : tensors) list.append(to_object(std::move(tensor)));
  return TensorTuple(nb::tuple(list));
}

void bind_rearranging(nb::module_& module) {
  module.def("moveaxis", &moveaxis, "x"_a, "source"_a, "destination"_a,
             "A view with each axis of `source` at its place in `destination`. The others keep\n"
             "their order.");
  module.def("flip", &flip, "x"_a, "axis"_a = nb::none(),
             "A view with the elements reversed along the given axes, by default all of them.");
  module.def(
      "broadcast_arrays",
      [](const nb::args& tensors) {
        return to_tensor_tuple(broadcast_arrays(tensors_in("broadcast_arrays", tensors)));
      },
      "tensors"_a,
      nb::sig("def broadcast_arrays(*tensors: treadle.Tensor) -> tuple[treadle.Tensor, ...]"),
      "A view of each tensor, broadcast to the shape that they have together.");
  module.def(
      "unstack",
      [](const Tensor& x, std::int64_t axis) { return to_tensor_tuple(unstack(x, {axis})); }, "x"_a,
      "axis"_a = 0, "A view of each slice along `axis`, without that axis.");
  module.def(
      "roll",
      [](const Tensor& x, const Dims& shift, const Axes& axis, OptionalTensor out) {
        return compute(out, [&] { return roll(x, shift, {axis, *out}); });
      },
      "x"_a, "shift"_a, "axis"_a = nb::none(), nb::kw_only(), out_argument(),
      "`x` with its elements moved `shift` places along each axis, and those that leave one\n"
      "end brought in at the other. With no axis, `x` is rolled as if it were flat.");
  module.def(
      "tile",
      [](const Tensor& x, const Dims& repetitions, OptionalTensor out) {
        return compute(out, [&] { return tile(x, repetitions, {*out}); });
      },
      "x"_a, "repetitions"_a, nb::kw_only(), out_argument(),
      "`x`, repeated that many times along each of its last axes. It gains leading axes if\n"
      "it must.");
}

}  // namespace treadle::python
