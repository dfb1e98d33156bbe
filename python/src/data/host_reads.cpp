// A tensor's values as Python objects: numbers, lists, NumPy arrays, text and pickles.
#include <nanobind/ndarray.h>

#include <vector>

#include "arguments.hpp"
#include "data/dlpack.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/training.hpp"

namespace treadle::python {
namespace {

template <class T>
nb::object nest(const std::vector<T>& values, std::span<const std::int64_t> shape,
                std::size_t& next) {
  if (shape.empty()) return nb::cast(static_cast<T>(values[next++]));
  nb::list items;
  for (std::int64_t i = 0; i < shape[0]; ++i) items.append(nest(values, shape.subspan(1), next));
  return items;
}

template <class T>
nb::object read_nested_as(const Tensor& x, const Shape& shape) {
  std::vector<T> values;
  {
    const Unlocked others_run(!is_tiny(x));
    values = x.to_vector<T>();
  }
  std::size_t next = 0;
  return nest(values, {shape.data(), shape.size()}, next);
}

nb::object read_nested(const Tensor& x, const Shape& shape) {
  switch (detail::kind_of(x.dtype())) {
    case detail::TypeKind::boolean: return read_nested_as<bool>(x, shape);
    case detail::TypeKind::integer:
      return x.dtype() == uint64 ? read_nested_as<std::uint64_t>(x, shape)
                                 : read_nested_as<std::int64_t>(x, shape);
    case detail::TypeKind::real: break;
  }
  return read_nested_as<double>(x, shape);
}

nb::object only_element(const char* operation, const Tensor& x) {
  if (x.size() != 1) {
    throw ShapeError(std::string(operation) + ": the tensor must have one element, got shape " +
                     to_string(x.shape()));
  }
  return read_nested(x, {});
}

Annotated<"int"> as_index(const Tensor& x) {
  if (x.ndim() != 0 || !detail::is_integer(x.dtype())) {
    throw DTypeError(
        "a tensor stands for an integer only if it has rank 0 and an integer type, got " +
        to_string(x.shape()) + " and " + to_string(x.dtype()));
  }
  return read_nested(x, {});
}

/// A format such as `.3f` applies to the only element.
nb::object formatted(nb::handle_t<Tensor> self, const nb::str& specification) {
  if (nb::len(specification) == 0) return nb::str(self);
  return only_element("format", tensor_in(self)).attr("__format__")(specification);
}

Tensor host_copy(const Tensor& x, DType dtype) {
  return unlocked([&] { return tensor(x, {dtype, Device("cpu")}); });
}

ArrayObject to_numpy(const Tensor& x) {
  nb::module_::import_("numpy");  // for the usual error where it is not installed
  const Tensor host =
      host_copy(x, detail::info_of(x.dtype()).npy_name.empty() ? float32 : x.dtype());
  const std::vector<std::size_t> shape(host.shape().begin(), host.shape().end());
  return nb::ndarray<nb::numpy>(detail::address_of(host), shape.size(), shape.data(),
                                to_object(host), nullptr, dlpack_type(host.dtype()))
      .cast();
}

ArrayObject array_protocol(const Tensor& x, const Annotated<"numpy.typing.DTypeLike">& dtype,
                           std::optional<bool> copy) {
  if (copy == false) {
    throw ArgumentError(
        "a NumPy array made from a tensor is a copy; numpy.from_dlpack shares memory");
  }
  const nb::object array = to_numpy(x);
  return dtype.is_none() ? array : array.attr("astype")(dtype, "copy"_a = false);
}

std::size_t byte_count(const Tensor& x) { return x.size() * itemsize(x.dtype()); }

nb::tuple get_state(const Tensor& x) {
  const Tensor host = host_copy(x, x.dtype());
  return nb::make_tuple(nb::bytes(detail::address_of(host), byte_count(host)), to_tuple(x.shape()),
                        to_string(x.dtype()), to_string(x.device()), detail::is_leaf(x));
}

void set_state(Tensor& self, const nb::tuple& state) {
  const auto bytes = nb::cast<nb::bytes>(state[0]);
  const Shape shape = to_dims(state[1]);
  const DType dtype = *to_dtype(nb::str(state[2]));
  const Device device = *to_device(nb::str(state[3]));
  const Tensor host = empty(shape, {dtype, Device("cpu")});
  if (bytes.size() != byte_count(host)) {
    throw FormatError("pickle: shape " + to_string(shape) + " needs " +
                      std::to_string(byte_count(host)) + " bytes, got " +
                      std::to_string(bytes.size()));
  }
  std::copy_n(bytes.c_str(), bytes.size(), static_cast<char*>(detail::address_of(host)));
  const bool is_leaf = nb::cast<bool>(state[4]);
  new (&self) Tensor(unlocked([&] { return host.to(device).requires_grad(is_leaf); }));
}

}  // namespace

void bind_host_reads(nb::class_<Tensor>& tensor_class) {
  tensor_class
      .def(
          "item", [](const Tensor& x) -> AnyObject { return only_element("item", x); },
          "The only element, as a bool, int or float.")
      .def(
          "tolist", [](const Tensor& x) -> AnyObject { return read_nested(x, x.shape()); },
          "The values as nested lists, after waiting for the device.")
      .def("numpy", &to_numpy, "A row-major copy on the host. bfloat16 becomes float32.")
      .def("__array__", &array_protocol, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__bool__", [](const Tensor& x) { return nb::bool_(only_element("bool", x)); })
      .def("__int__", [](const Tensor& x) { return nb::int_(only_element("int", x)); })
      .def("__float__", [](const Tensor& x) { return nb::float_(only_element("float", x)); })
      .def("__index__", &as_index)
      .def("__repr__", [](const Tensor& x) { return unlocked([&] { return to_string(x); }); })
      .def("__format__", &formatted)
      .def("__getstate__", &get_state)
      .def("__setstate__", &set_state);
}

}  // namespace treadle::python
