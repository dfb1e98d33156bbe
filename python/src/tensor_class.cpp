// The Tensor class's attributes, methods and indexing.
#include <vector>

#include "arguments.hpp"
#include "treadle/layout.hpp"

namespace treadle::python {
namespace {

std::optional<std::int64_t> slice_part(nb::handle part) {
  if (part.is_none()) return std::nullopt;
  // As with a list, a bound beyond int64 is clamped.
  const std::int64_t value = PyNumber_AsSsize_t(part.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(value, -std::numeric_limits<std::int64_t>::max());
}

Index to_index(nb::handle item) {
  if (item.is_none()) return NewAxis{};
  if (item.is(Py_Ellipsis)) return Ellipsis{};
  if (nb::isinstance<nb::slice>(item)) {
    const auto* slice = reinterpret_cast<const PySliceObject*>(item.ptr());
    return Slice{slice_part(slice->start), slice_part(slice->stop),
                 slice_part(slice->step).value_or(1)};
  }
  if (is_integer(item)) return to_integer(item);
  throw DTypeError(
      "index: items must be integers, slices, None or ..., got " + class_of(item) +
      "; a list or tensor of integers can be read through, as the only index, but not assigned to");
}

Tensor view_at(const Tensor& x, nb::handle key) {
  if (!nb::isinstance<nb::tuple>(key)) return x(to_index(key));
  std::vector<Index> items;
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) items.push_back(to_index(item));
  return x(std::span<const Index>(items));
}

bool lists_positions(nb::handle key) {
  if (is_tensor(key) || nb::isinstance<nb::list>(key)) return true;
  return PyIndex_Check(key.ptr()) != 0 && !PyLong_Check(key.ptr()) && is_numpy(key, "ndarray");
}

TensorObject get_item(const Tensor& x, nb::handle key) {
  if (!lists_positions(key)) return to_object(view_at(x, key));
  const Tensor indices = to_indices(key, x.device());
  if (indices.dtype() == bool_) {
    throw DTypeError("index: a boolean mask cannot select elements; use where()");
  }
  return compute({}, [&] { return take(x, indices, {.axis = 0}); });
}

void assign(const Tensor& x, nb::handle source) {
  const bool is_operand = is_tensor(source) || as_scalar(source);
  const Operand values =
      is_operand ? as_operand(source) : copy_of_data(source, {x.dtype(), x.device()});
  const Unlocked others_run(!is_tiny(x) || !is_tiny(values));
  x.assign(values);
}

std::int64_t length(const Tensor& x) {
  if (x.ndim() == 0) throw DTypeError("a tensor of rank 0 has no length and no items");
  return x.shape()[0];
}

nb::object iterate(nb::handle_t<Tensor> self) {
  const nb::dict built_in = nb::builtins();
  return built_in["map"](self.attr("__getitem__"), built_in["range"](length(tensor_in(self))));
}

TensorObject to(nb::handle_t<Tensor> self, const Like<Device>& device) {
  const Tensor& x = tensor_in(self);
  if (x.device() == *device) return TensorObject(nb::borrow(self));
  return compute({}, [&] { return x.to(*device); });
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
                                  nb::is_final(), nb::pooled(), nb::type_slots(operator_slots()));
  tensor_type = tensor_class;
  // NumPy then leaves `array + tensor` to us, rather than copying the tensor to the host.
  tensor_class.attr("__array_ufunc__") = nb::none();
  tensor_class.attr("__hash__") = nb::none();

  tensor_class.def_prop_ro("shape", [](const Tensor& x) { return to_tuple(x.shape()); })
      .def_prop_ro(
          "strides", [](const Tensor& x) { return to_tuple(x.strides()); }, "In elements.")
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("device", &Tensor::device)
      .def_prop_ro("ndim", &Tensor::ndim)
      .def_prop_ro("size", &Tensor::size)
      .def_prop_ro("is_read_only", &Tensor::is_read_only)
      .def_prop_ro("T", [](const Tensor& x) { return to_object(transpose(x)); })
      .def_prop_ro("mT", [](const Tensor& x) { return to_object(matrix_transpose(x)); })
      .def("to", &to, "device"_a, "This tensor if it is on that device already, else a copy there.")
      .def("astype", &astype, "dtype"_a, "Always a new tensor.")
      .def("copy", &copy, "A row-major copy.")
      .def("reshape", &reshape_method, "shape"_a, "A view where the strides allow, else a copy.")
      .def(
          "assign",
          [](nb::handle_t<Tensor> self, nb::handle source) {
            assign(tensor_in(self), source);
            return self;
          },
          "source"_a, "Writes `source`, broadcast and converted, into this view.")
      .def(
          "data_ptr",
          [](const Tensor& x) { return reinterpret_cast<std::uintptr_t>(x.data_ptr()); },
          nb::call_guard<Unlocked>(),
          "The first element's address on its device. It does not wait for queued work. From then "
          "on the memory counts as shared.")
      .def("__len__", &length)
      .def("__iter__", &iterate)
      .def("__getitem__", &get_item, nb::arg().none())
      .def(
          "__setitem__",
          [](const Tensor& x, nb::handle key, nb::handle source) {
            assign(view_at(x, key), source);
          },
          nb::arg().none(), nb::arg());
  bind_training(module, tensor_class);
  bind_host_reads(tensor_class);
  bind_dlpack(module, tensor_class);
}

}  // namespace treadle::python
