// Types, devices, memory and threads.
#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "records.hpp"
#include "streams.hpp"
#include "treadle/running.hpp"

namespace treadle::python {
namespace {

using KindName = Annotated<"typing.Literal['cpu', 'cuda', 'opencl', 'vulkan', 'metal']">;

KindName kind_name(DeviceKind kind) { return nb::cast(to_string(kind)); }

std::string text_of(const Device& device) { return to_string(device); }

/// A type equals whatever stands for it as an argument.
nb::object equals_dtype(nb::handle self, nb::handle other) {
  if (other.type().is(self.type())) return nb::bool_(self.is(other));
  const std::optional<std::string> name = dtype_name(other);
  if (!name) return nb::borrow(Py_NotImplemented);
  return nb::bool_(dtype_named(*name) == nb::cast<DType>(self));
}

/// So does a device. Only "auto" loads a driver, and the name of an absent device is just unequal.
nb::object equals_device(const Device& self, nb::handle other) {
  if (nb::isinstance<Device>(other)) return nb::bool_(self == nb::cast<Device>(other));
  if (!nb::isinstance<nb::str>(other)) return nb::borrow(Py_NotImplemented);
  const auto text = nb::cast<std::string>(other);
  if (text == "auto") return nb::bool_(self == *to_device(other));
  const std::string kind = to_string(self.kind());
  return nb::bool_((text == kind ? kind + ":0" : text) ==
                   kind + ":" + std::to_string(self.index()));
}

}  // namespace

nb::str describe_fields(nb::handle record) {
  nb::list fields;
  for (const nb::handle name : record.type().attr("__dict__")) {
    if (nb::str(name).c_str()[0] == '_') continue;
    fields.append(nb::str("{}={!r}").format(name, record.attr(name)));
  }
  return nb::str("{}({})").format(record.type().attr("__name__"),
                                  nb::str(", ").attr("join")(fields));
}

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> types(module, "DType", "The type of a tensor's elements.");
  for (const DType dtype : detail::all_dtypes) {
    types.value(dtype == bool_ ? "bool_" : to_string(dtype).c_str(), dtype);
  }
  types.export_values()
      .def_prop_ro("itemsize", &itemsize, "The bytes of one element.")
      .def("__eq__", &equals_dtype, nb::is_operator())
      .def("__hash__", [](DType dtype) { return nb::hash(nb::cast(to_string(dtype))); })
      .def("__str__", [](DType dtype) { return to_string(dtype); })
      .def("__repr__", [](nb::handle dtype) { return nb::str("treadle.{0.name}").format(dtype); });
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceLimits>(module, "DeviceLimits", "What one allocation or launch may ask for.")
      .def_ro("max_allocation_bytes", &DeviceLimits::max_allocation_bytes,
              "The size of the largest single allocation.")
      .def_ro("max_group_size", &DeviceLimits::max_group_size, "The most threads in one group.")
      .def_prop_ro(
          "max_group_count",
          [](const DeviceLimits& self) {
            return nb::typed<nb::tuple, int, int, int>(nb::tuple(nb::cast(self.max_group_count)));
          },
          "The most groups in a launch, along each axis.")
      .def_ro("shared_bytes", &DeviceLimits::shared_bytes, "The most shared memory for one group.")
      .def_ro("subgroup_size", &DeviceLimits::subgroup_size,
              "The threads in a subgroup, which CUDA calls a warp.")
      .def("__repr__", &describe_fields);

  nb::class_<Device>(module, "Device", "One device. Its name as text works wherever it does.")
      .def(
          "__init__", [](Device* self, const Like<Device>& text) { new (self) Device(*text); },
          "text"_a, "The device that the text names, as for device().")
      .def_prop_ro(
          "kind", [](const Device& self) { return kind_name(self.kind()); },
          "The API that reaches it.")
      .def_prop_ro("index", &Device::index, "Its number among the devices of its kind.")
      .def_prop_ro("name", &Device::name, "The name that its driver gives it.")
      .def_prop_ro(
          "uuid", &Device::uuid,
          "Equal for one card seen through several APIs. Empty where the driver gives none.")
      .def_prop_ro("is_software", &Device::is_software,
                   "Whether it is a GPU API that runs on the CPU.")
      .def_prop_ro("memory", &Device::memory, "Its memory, in bytes.")
      .def_prop_ro(
          "limits", [](const Device& self) { return self.limits(); },
          "What one allocation or launch may ask for.")
      .def(
          "supports", [](const Device& self, Like<DType> dtype) { return self.supports(*dtype); },
          "dtype"_a, "Whether it can hold and compute tensors of this type.")
      .def("__eq__", &equals_device, nb::is_operator())
      .def("__hash__", [](const Device& self) { return nb::hash(nb::cast(text_of(self))); })
      .def("__str__", &text_of)
      .def("__repr__", [](const Device& self) { return "Device('" + text_of(self) + "')"; })
      .def("__reduce__", [](const Device& self) {
        return nb::make_tuple(nb::type<Device>(), nb::make_tuple(text_of(self)));
      });

  nb::class_<UnusableDevice>(module, "UnusableDevice", "An API or device that cannot be used.")
      .def_prop_ro(
          "kind", [](const UnusableDevice& self) { return kind_name(self.kind); },
          "The API that was tried.")
      .def_ro("name", &UnusableDevice::name,
              "The device's name. Empty when the whole API is unusable.")
      .def_ro("reason", &UnusableDevice::reason, "Why it cannot be used.")
      .def("__repr__", &describe_fields);

  module.def("devices", &devices, nb::call_guard<Unlocked>(),
             "Every usable `Device`, the CPU first. This loads each GPU driver.");
  module.def("unusable_devices", &unusable_devices, nb::call_guard<Unlocked>(),
             "An `UnusableDevice` for each API or device that `devices` leaves out, with its\n"
             "`kind`, `name` and `reason`.");
  module.def(
      "device", [](const Like<Device>& text) { return *text; }, "text"_a,
      "The device that the text names: `\"cpu\"`, `\"cuda\"`, `\"opencl:1\"` and so on, or\n"
      "`\"auto\"` for the best hardware GPU, else the CPU.");
  module.def("default_device", &default_device, nb::call_guard<Unlocked>(),
             "The device where new tensors go.");
  module.def(
      "set_default_device", [](const Like<Device>& device) { set_default_device(*device); },
      "device"_a, "Changes where new tensors go, for all threads.");
}

void bind_running(nb::module_& module) {
  bind_streams(module);
  nb::class_<Stats>(module, "Stats", "One device's counters, at the time of the call.")
      .def_ro("launches", &Stats::launches, "The kernels that have been launched.")
      .def_ro("compiles", &Stats::compiles,
              "The kernels that were built from source, and not found in the disk cache.")
      .def_ro("implicit_transfers", &Stats::implicit_transfers,
              "The operands that were copied here because they lay on another device.")
      .def_ro("bytes_in_use", &Stats::bytes_in_use, "The bytes that tensors hold.")
      .def_ro("bytes_cached", &Stats::bytes_cached, "The bytes that are kept for reuse.")
      .def_ro("peak_bytes", &Stats::peak_bytes, "The most bytes that were in use at once.")
      .def_ro("active_buffers", &Stats::active_buffers, "The blocks of memory that tensors hold.")
      .def_ro("pooled_buffers", &Stats::pooled_buffers,
              "The blocks of memory that are kept for reuse.")
      .def_ro("traces", &Stats::traces,
              "The traces that compiled functions have made, in the whole process.")
      .def_ro("eager_calls", &Stats::eager_calls,
              "The calls of compiled functions that were not replayed, in the whole process.")
      .def("__repr__", &describe_fields);

  module.def(
      "synchronize", [](const Like<Device>& device) { unlocked([&] { synchronize(*device); }); },
      "device"_a, "Waits for all work queued on the device, on every stream.");
  module.def(
      "stats", [](const Like<Device>& device) { return unlocked([&] { return stats(*device); }); },
      "device"_a, "The device's counts of memory and launches, as `Stats`.");
  module.def(
      "trim", [](const Like<Device>& device) { unlocked([&] { trim(*device); }); }, "device"_a,
      "Gives the device's cached memory back to the system.");
  module.def(
      "set_memory_limit",
      [](const Like<Device>& device, std::int64_t bytes) {
        unlocked([&] { set_memory_limit(*device, bytes); });
      },
      "device"_a, "bytes"_a, "Caps the bytes held on the device. 0 lifts the cap.");
  module.def("set_num_threads", &set_num_threads, "count"_a, nb::call_guard<Unlocked>(),
             "Sets the number of threads for CPU work, the caller included. 0 restores the\n"
             "default.");
  module.def("num_threads", &num_threads, nb::call_guard<Unlocked>(),
             "The number of threads that a CPU call may use.");
}

}  // namespace treadle::python
