// The Tensor class's attributes and methods.
#include "arguments.hpp"
#include "treadle/layout.hpp"

namespace treadle::python {
namespace {

std::int64_t length(const Tensor& x) {
  if (x.ndim() == 0) throw DTypeError("a tensor of rank 0 has no length and no items");
  return x.shape()[0];
}

Annotated<"collections.abc.Iterator[treadle.Tensor]"> iterate(nb::handle_t<Tensor> self) {
  const nb::dict built_in = nb::builtins();
  return built_in["map"](self.attr("__getitem__"), built_in["range"](length(tensor_in(self))));
}

TensorObject to(nb::handle_t<Tensor> self, const Like<Device>& device) {
  const Tensor& x = tensor_in(self);
  if (x.device() == *device) return TensorObject(nb::borrow(self));
  return compute({}, [&] { return x.to(*device); });
}

TensorObject to_standard_device(nb::handle_t<Tensor> self, const Like<Device>& device,
                                nb::handle stream) {
  if (!stream.is_none()) {
    throw ArgumentError("to_device: stream must be None; choose one by `with stream:`");
  }
  return to(self, device);
}

AnyObject array_namespace(const Tensor& /*self*/, const std::optional<std::string>& version) {
  constexpr std::array known{"2021.12", "2022.12", "2023.12", "2024.12", "2025.12"};
  if (version && std::ranges::find(known, *version) == known.end()) {
    throw ArgumentError("__array_namespace__: api_version must be from 2021.12 to 2025.12, got " +
                        *version);
  }
  return {nb::module_::import_("treadle")};
}

TensorObject astype(const Tensor& x, Like<DType> dtype) {
  return compute(
      {}, [&] { return x.astype(*dtype); }, x);
}

TensorObject copy(const Tensor& x) {
  return compute(
      {}, [&] { return x.copy(); }, x);
}

TensorObject reshape_method(const Tensor& x, const nb::args& sizes) {
  const bool is_one_argument = sizes.size() == 1 && !sizes[0].is_none();
  const Shape shape = is_one_argument ? to_dims(sizes[0]) : to_dims(sizes);
  return compute(
      {}, [&] { return x.reshape(shape); }, x);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor> tensor_class(module, "Tensor", "A strided view of memory on one device.",
                                  nb::is_final(), nb::sig("@typing.final\nclass Tensor(object)"),
                                  nb::pooled(), nb::type_slots(operator_slots()));
  tensor_type = tensor_class;
  // NumPy then leaves `array + tensor` to us, rather than copying the tensor to the host.
  tensor_class.attr("__array_ufunc__") = nb::none();
  tensor_class.attr("__hash__") = nb::none();

  tensor_class
      .def_prop_ro(
          "shape", [](const Tensor& x) { return to_tuple(x.shape()); }, "The size of each axis.")
      .def_prop_ro(
          "strides", [](const Tensor& x) { return to_tuple(x.strides()); },
          "The step along each axis, in elements. It may be negative.")
      .def_prop_ro("dtype", &Tensor::dtype, "The type of the elements.")
      .def_prop_ro("device", &Tensor::device, "The device that holds the elements.")
      .def_prop_ro("ndim", &Tensor::ndim, "The number of axes.")
      .def_prop_ro("size", &Tensor::size, "The number of elements.")
      .def_prop_ro("is_read_only", &Tensor::is_read_only,
                   "True for a broadcast view, and for borrowed memory that was marked so.")
      .def_prop_ro(
          "T", [](const Tensor& x) { return to_object(transpose(x)); },
          "A view with the axes reversed.")
      .def_prop_ro(
          "mT", [](const Tensor& x) { return to_object(matrix_transpose(x)); },
          "A view with the last two axes swapped.")
      .def("to", &to, "device"_a, "This tensor if it is on that device already, else a copy there.")
      .def("to_device", &to_standard_device, "device"_a, nb::kw_only(), "stream"_a = nb::none(),
           "The Array API standard's name for `to`.")
      .def("__array_namespace__", &array_namespace, nb::kw_only(), "api_version"_a = nb::none(),
           "The module `treadle`, which has the Array API standard's functions.")
      .def("astype", &astype, "dtype"_a,
           "A new tensor of that type. Floats become integers of 32 and 64 bits by\n"
           "truncating and saturating, with NaN as 0.")
      .def("copy", &copy, "A row-major copy.")
      .def("reshape", &reshape_method, "shape"_a,
           nb::sig("def reshape(self, *shape: int | Sequence[int]) -> treadle.Tensor"),
           "The same elements in another shape: a view if the strides allow one, else a\n"
           "copy.")
      .def(
          "data_ptr",
          [](const Tensor& x) { return reinterpret_cast<std::uintptr_t>(x.data_ptr()); },
          nb::call_guard<Unlocked>(),
          "The first element's address on its device. It does not wait for queued work. From then "
          "on the memory counts as shared.")
      .def("__len__", &length, "The size of the first axis.")
      .def("__iter__", &iterate, "Views along the first axis.");
  bind_subscripts(tensor_class);
  bind_training(module, tensor_class);
  bind_host_reads(tensor_class);
  bind_dlpack(tensor_class);
}

}  // namespace treadle::python
