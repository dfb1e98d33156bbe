// The Array API's conversions, which copy only if they must or are told to.
#include "data/host_data.hpp"
#include "operations/arrays.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle::python {
namespace {

using CopyOption = std::optional<bool>;

/// `object`, which is a tensor, or a copy through which gradients flow.
TensorObject converted(const char* op, nb::handle object, std::optional<DType> wanted_type,
                       std::optional<Device> wanted_device, CopyOption copy) {
  const Tensor& x = tensor_in(object);
  const DType dtype = wanted_type.value_or(x.dtype());
  const Device device = wanted_device.value_or(x.device());
  if (dtype == x.dtype() && device == x.device() && copy != true) return nb::borrow(object);
  if (copy == false) {
    throw ArgumentError(std::string(op) + ": copy is False, but " + to_string(x.dtype()) + " on " +
                        to_string(x.device()) + " must be copied to be " + to_string(dtype) +
                        " on " + to_string(device));
  }
  return compute({}, [&] {
    if (dtype == x.dtype() && device != x.device()) return x.to(device);
    return x.device().supports(dtype) ? x.astype(dtype).to(device) : x.to(device).astype(dtype);
  });
}

TensorObject view_of_foreign_array(nb::handle source) {
  if (is_tensor(source)) return nb::borrow(source);
  // A replay would go on using this call's array.
  unlocked([] { detail::turn_eager("calls from_dlpack"); });
  return to_object(from_dlpack(source));
}

TensorObject as_array(const DataObject& given, Like<DType> dtype, const Like<Device>& device,
                      CopyOption copy) {
  if (is_tensor(given)) return converted("asarray", given, dtype.value, device.value, copy);
  const bool is_buffer = PyObject_CheckBuffer(given.ptr()) != 0 &&
                         !nb::hasattr(given, "__dlpack__") && !is_numpy(given, "generic");
  nb::object data = given;
  if (is_buffer) {
    data = nb::module_::import_("numpy").attr("asarray")(nb::builtins()["memoryview"](given));
  }
  if (const std::optional<Tensor> view = copy == true ? std::nullopt : view_of_data(data)) {
    // As in `tensor`, host data goes to the default device.
    const bool is_on_host = view->device().kind() == DeviceKind::cpu;
    const Device usual = is_on_host ? unlocked(default_device) : view->device();
    if (dtype.value.value_or(view->dtype()) == view->dtype() &&
        device.value.value_or(usual) == view->device()) {
      unlocked([] { detail::turn_eager("shares an array's memory through asarray"); });
      return to_object(*view);
    }
  }
  if (copy == false) {
    throw ArgumentError("asarray: copy is False, but this " + class_of(given) +
                        " must be copied to be a tensor of that type on that device");
  }
  return to_object(copy_of_data(data, {dtype.value, device.value}));
}

}  // namespace

void bind_conversions(nb::module_& module) {
  module.def("asarray", &as_array, "obj"_a, "dtype"_a = nb::none(), nb::kw_only(),
             "device"_a = nb::none(), "copy"_a = nb::none(),
             "As `tensor`, but it shares the memory of a tensor or an array that has the type\n"
             "and device already, and gradients flow back. `copy=True` always copies, and\n"
             "`copy=False` never does.");
  module.def(
      "astype",
      [](nb::handle_t<Tensor> x, Like<DType> dtype, bool copy, const Like<Device>& device) {
        return converted("astype", x, dtype.value, device.value,
                         copy ? CopyOption(true) : std::nullopt);
      },
      "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
      "A new tensor of that type, as from the method. With `copy=False`, `x` itself if it\n"
      "has the type and device already.");
}

void bind_from_dlpack(nb::module_& module) {
  module.def(
      "from_dlpack",
      [](nb::handle source, const Like<Device>& device, CopyOption copy) {
        return converted("from_dlpack", view_of_foreign_array(source), {}, device.value, copy);
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A view of another library's CPU or CUDA array. It is a copy only with `copy=True`,\n"
      "or on another `device`.");
}

}  // namespace treadle::python
