// `x[key]`, to read and to assign.
#include <vector>

#include "arguments.hpp"

namespace treadle::python {
namespace {

std::optional<std::int64_t> slice_part(nb::handle part) {
  if (part.is_none()) return std::nullopt;
  // As with a list, a bound beyond int64 is clamped.
  const std::int64_t value = PyNumber_AsSsize_t(part.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(value, -std::numeric_limits<std::int64_t>::max());
}

/// Empty for an item that no view can serve.
std::optional<Index> as_basic_index(nb::handle item) {
  if (PyLong_CheckExact(item.ptr())) return to_integer(item);
  if (item.is_none()) return NewAxis{};
  if (item.is(Py_Ellipsis)) return Ellipsis{};
  if (nb::isinstance<nb::slice>(item)) {
    const auto* slice = reinterpret_cast<const PySliceObject*>(item.ptr());
    return Slice{slice_part(slice->start), slice_part(slice->stop),
                 slice_part(slice->step).value_or(1)};
  }
  if (is_tensor(item) || !is_integer(item) || is_numpy(item, "ndarray") ||
      is_numpy(item, "bool_")) {
    return std::nullopt;
  }
  return to_integer(item);
}

/// Undefined if an item is a mask or lists positions.
Tensor view_at(const Tensor& x, nb::handle key) {
  if (!nb::isinstance<nb::tuple>(key)) {
    const std::optional<Index> only = as_basic_index(key);
    return only ? x(*only) : Tensor();
  }
  std::vector<Index> items;
  items.reserve(nb::len(key));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) {
    const std::optional<Index> basic = as_basic_index(item);
    if (!basic) return {};
    items.push_back(*basic);
  }
  return x(std::span<const Index>(items));
}

AdvancedIndex to_advanced_index(nb::handle item, Device device) {
  if (const auto basic = as_basic_index(item)) return detail::index_item<AdvancedIndex>(*basic);
  if (is_tensor(item) || is_list_or_tuple(item) || PyRange_Check(item.ptr()) ||
      PyBool_Check(item.ptr()) || is_numpy(item, "ndarray") || is_numpy(item, "bool_")) {
    return to_indices(item, device);
  }
  throw DTypeError(
      "index: items must be integers, slices, None, ..., or tensors, arrays or lists of integers "
      "or booleans, got " +
      class_of(item));
}

Selection selection_at(const Tensor& x, nb::handle key) {
  if (!nb::isinstance<nb::tuple>(key)) return {x, {to_advanced_index(key, x.device())}};
  std::vector<AdvancedIndex> items;
  for (const nb::handle item : key) items.push_back(to_advanced_index(item, x.device()));
  return {x, std::move(items)};
}

Operand source_for(const Tensor& x, nb::handle source) {
  const bool is_operand = is_tensor(source) || as_scalar(source);
  return is_operand ? as_operand(source) : copy_of_data(source, {x.dtype(), x.device()});
}

void assign_to_view(const Tensor& x, nb::handle source) {
  const Operand values = source_for(x, source);
  const Unlocked others_run(!is_tiny(x) || !is_tiny(values));
  x.assign(values);
}

TensorObject get_item(const Tensor& x, nb::handle key) {
  if (Tensor view = view_at(x, key); view.defined()) return to_object(std::move(view));
  const Selection selection = selection_at(x, key);
  return compute({}, [&] { return selection.copy(); });
}

void set_item(const Tensor& x, nb::handle key, nb::handle source) {
  if (const Tensor view = view_at(x, key); view.defined()) return assign_to_view(view, source);
  const Selection selection = selection_at(x, key);
  const Operand values = source_for(x, source);
  const Unlocked others_run;
  selection.assign(values);
}

}  // namespace

void bind_subscripts(nb::class_<Tensor>& tensor_class) {
  tensor_class
      .def(
          "assign",
          [](nb::handle_t<Tensor> self, const DataObject& source) {
            assign_to_view(tensor_in(self), source);
            return self;
          },
          "source"_a, "Writes `source`, broadcast and converted, into this view.")
      .def("__getitem__", &get_item, nb::arg().none(),
           "A view, by integers, slices, None and `...`. With masks or integer tensors, arrays\n"
           "or lists in the key, it is a copy, as in NumPy.")
      .def("__setitem__", &set_item, nb::arg().none(), nb::arg(),
           "Writes the source, broadcast and converted, into the elements that the key selects.\n"
           "Of repeated indices, the last wins.");
}

}  // namespace treadle::python
