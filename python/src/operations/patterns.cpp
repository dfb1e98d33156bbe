// New tensors whose values follow from their positions, or whose form follows another tensor's.
#include "operations/arrays.hpp"

namespace treadle::python {
namespace {

using DiagonalNumber = Annotated<"int">;

/// One beyond int64 is clamped, which leaves it outside every matrix.
std::int64_t to_diagonal(nb::handle k) {
  const std::int64_t value = PyNumber_AsSsize_t(k.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

void bind_filled_like(nb::module_& module, const char* name,
                      Tensor (*create)(const Tensor&, const CreateOptions&)) {
  const std::string plain(name, std::string_view(name).find('_'));
  module.def(
      name,
      [create](const Tensor& x, Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
        return compute({}, [&] { return create(x, {dtype.value, device.value, is_leaf}); });
      },
      "x"_a, "dtype"_a = nb::none(), "device"_a = nb::none(), nb::kw_only(),
      "requires_grad"_a = false,
      ("`" + plain + "` with the shape of `x`, and by default its type and device.").c_str());
}

void bind_triangle(nb::module_& module, const char* name,
                   Tensor (*keep)(const Tensor&, const TriangleOptions&), const char* doc) {
  module.def(
      name,
      [keep](const Tensor& x, const DiagonalNumber& k, OptionalTensor out) {
        const TriangleOptions options{to_diagonal(k), *out};
        return compute(out, [&] { return keep(x, options); });
      },
      "x"_a, "k"_a = 0, nb::kw_only(), out_argument(), doc);
}

TensorObject make_eye(std::int64_t n_rows, std::optional<std::int64_t> n_cols,
                      const DiagonalNumber& k, Like<DType> dtype, const Like<Device>& device,
                      bool is_leaf) {
  const EyeOptions options{.n_cols = n_cols,
                           .k = to_diagonal(k),
                           .dtype = dtype.value,
                           .device = device.value,
                           .requires_grad = is_leaf};
  return compute({}, [&] { return eye(n_rows, options); });
}

TensorObject make_linspace(double start, double stop, std::int64_t num, bool endpoint,
                           Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
  const LinspaceOptions options{
      .dtype = dtype.value, .device = device.value, .endpoint = endpoint, .requires_grad = is_leaf};
  return compute({}, [&] { return linspace(start, stop, num, options); });
}

TensorTuple make_meshgrid(const nb::args& items, const Choice<"'xy', 'ij'">& indexing) {
  const std::vector<Tensor> vectors = tensors_in("meshgrid", items);
  return to_tensor_tuple(unlocked([&] { return meshgrid(vectors, {indexing}); }));
}

}  // namespace

void bind_patterns(nb::module_& module) {
  bind_filled_like(module, "empty_like", &empty_like);
  bind_filled_like(module, "zeros_like", &zeros_like);
  bind_filled_like(module, "ones_like", &ones_like);
  module.def(
      "full_like",
      [](const Tensor& x, Scalar value, Like<DType> dtype, const Like<Device>& device,
         bool is_leaf) {
        const CreateOptions options{dtype.value, device.value, is_leaf};
        return compute({}, [&] { return full_like(x, value, options); });
      },
      "x"_a, "fill_value"_a, "dtype"_a = nb::none(), "device"_a = nb::none(), nb::kw_only(),
      "requires_grad"_a = false,
      "`full` with the shape of `x`, and by default its type and device.");
  module.def("linspace", &make_linspace, "start"_a, "stop"_a, "num"_a, nb::kw_only(),
             "endpoint"_a = true, "dtype"_a = nb::none(), "device"_a = nb::none(),
             "requires_grad"_a = false,
             "`num` evenly spaced numbers from `start` to `stop`, or without `endpoint`, to\n"
             "before it. They are float32 by default, and an integer type rounds them down.");
  module.def("eye", &make_eye, "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0,
             "dtype"_a = nb::none(), "device"_a = nb::none(), nb::kw_only(),
             "requires_grad"_a = false,
             "A matrix, by default square, with ones on diagonal `k` and zeros elsewhere. The\n"
             "main diagonal is 0, and positive ones lie above it.");
  bind_triangle(module, "tril", &tril, "`x` with zeros above diagonal `k` of its last two axes.");
  bind_triangle(module, "triu", &triu, "`x` with zeros below diagonal `k` of its last two axes.");
  module.def("meshgrid", &make_meshgrid, "vectors"_a, "indexing"_a = "xy",
             nb::sig("def meshgrid(*vectors: treadle.Tensor, indexing: typing.Literal['xy', 'ij'] "
                     "= 'xy') -> tuple[treadle.Tensor, ...]"),
             "For each vector, its value at every point of the grid that they span. With `\"ij\"`\n"
             "the grid's axes are in the vectors' order, and `\"xy\"` swaps the first two.");
}

}  // namespace treadle::python
