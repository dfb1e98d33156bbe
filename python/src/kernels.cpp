// Kernel, Launch and Executor.
#include <nanobind/stl/map.h>

#include <array>
#include <memory>

#include "arguments.hpp"
#include "treadle/kernel.hpp"

namespace treadle::python {
namespace {

using PlanFunction =
    Annotated<"collections.abc.Callable[[tuple[int, ...], treadle.Device], treadle.Launch]">;
using CpuFunction = Annotated<"collections.abc.Callable[..., object]">;
using InputList = Annotated<"Sequence[treadle.Tensor | float | numpy.typing.NDArray[typing.Any]]">;
using OutputList = Annotated<"Sequence[treadle.Tensor | numpy.typing.NDArray[typing.Any]]">;

/// A Python function that any thread may call or drop.
using Callback = std::shared_ptr<nb::object>;

Callback hold(const std::string& kernel, const char* part, nb::handle function) {
  if (function.is_none()) return nullptr;
  if (PyCallable_Check(function.ptr()) == 0) {
    throw DTypeError(kernel + ": " + part + " must be callable, got " + class_of(function));
  }
  return {new nb::object(nb::borrow(function)),
          [](nb::object* held) { clean_up_in_python([held] { delete held; }); }};
}

nb::object call(const Callback& function, const nb::list& arguments) {
  // next(starmap(function, [arguments])), since `call_python` passes only one argument.
  const nb::object calls =
      nb::module_::import_("itertools").attr("starmap")(*function, nb::make_tuple(arguments));
  return call_python(nb::object(nb::builtins()["next"]).ptr(), calls.ptr());
}

nb::object to_python(const Operand& operand) {
  if (!operand.is_scalar()) return to_object(operand.tensor());
  return to_number_object(operand.scalar());
}

DeviceKind api_named(const std::string& kernel, const std::string& name) {
  using enum DeviceKind;
  for (const DeviceKind kind : {cpu, cuda, opencl, vulkan, metal}) {
    if (to_string(kind) == name) return kind;
  }
  throw ArgumentError(kernel + ": native source is for cuda, opencl, vulkan or metal, got " + name);
}

struct PythonKernel {
  Kernel kernel;
  /// `plan` and `cpu`, which may refer back to the kernel.
  std::array<Callback, 2> callbacks{};

  /// The kernel's own function holds a second share. Any more are compiled functions'.
  static bool is_ours_alone(const Callback& callback) { return callback.use_count() == 2; }

  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const Callback& callback : nb::inst_ptr<PythonKernel>(self)->callbacks) {
      if (is_ours_alone(callback)) Py_VISIT(callback->ptr());
    }
    return 0;
  }

  static int clear(PyObject* self) {
    if (!nb::inst_ready(self)) return 0;
    for (const Callback& callback : nb::inst_ptr<PythonKernel>(self)->callbacks) {
      if (is_ours_alone(callback)) *callback = nb::none();
    }
    return 0;
  }
};

void make_kernel(PythonKernel* self, const std::string& name, const std::string& params,
                 const std::string& body, const std::string& shared, const std::string& helpers,
                 const std::optional<std::map<std::string, std::string>>& native,
                 const PlanFunction& plan, const CpuFunction& cpu) {
  KernelOptions options{.shared = shared, .helpers = helpers};
  if (native) {
    for (const auto& [api, text] : *native) options.native[api_named(name, api)] = text;
  }
  const std::array callbacks{hold(name, "plan", plan), hold(name, "cpu", cpu)};
  if (callbacks[0]) {
    options.plan = [name, function = callbacks[0]](const Dims& size, Device device) {
      const Locked python_runs;
      const nb::object launch = call(function, nb::list(nb::make_tuple(to_tuple(size), device)));
      if (nb::isinstance<Launch>(launch)) return nb::cast<Launch>(launch);
      throw DTypeError(name + ": plan must return a Launch, got " + class_of(launch));
    };
  }
  if (callbacks[1]) {
    options.cpu = [function = callbacks[1]](const std::vector<Operand>& operands) {
      const Locked python_runs;
      nb::list arguments;
      for (const Operand& operand : operands) arguments.append(to_python(operand));
      call(function, arguments);
    };
  }
  new (self) PythonKernel{Kernel(name, params, body, std::move(options)), callbacks};
}

LaunchOptions launch_options(nb::handle size, std::optional<Launch> launch) {
  return {size.is_none() ? std::nullopt : std::optional(to_dims(size)), std::move(launch)};
}

std::vector<Executor::Argument> executor_arguments(nb::handle items) {
  if (!is_list_or_tuple(items)) {
    throw DTypeError("run: inputs and outputs must be lists, got " + class_of(items));
  }
  std::vector<Executor::Argument> arguments;
  for (const nb::handle item : nb::tuple(items)) {
    const bool is_array = !is_tensor(item) && !as_scalar(item) && nb::hasattr(item, "__dlpack__");
    arguments.emplace_back(is_array ? Operand(from_dlpack(item)) : to_operand(item));
  }
  return arguments;
}

/// With three axes, unless it has some that a call will refuse.
ShapeTuple axes_of(Dims dims) {
  if (!dims.empty() && dims.size() < 3) dims.resize(3, 1);
  return to_tuple(dims);
}

void bind_launch(nb::module_& module) {
  nb::class_<Launch>(module, "Launch", "How many threads run a kernel. The fastest axis is first.")
      .def(
          "__init__",
          [](Launch* self, const Dims& grid, const Dims& block, std::int64_t shared_bytes,
             std::optional<Stream> stream) {
            new (self) Launch{grid, block, shared_bytes, std::move(stream)};
          },
          "grid"_a = 1, "block"_a = 256, "shared_bytes"_a = 0, "stream"_a = nb::none(),
          "`grid` groups of `block` threads each. With no stream, it takes the current one.")
      .def_prop_rw(
          "grid", [](const Launch& self) { return axes_of(self.grid); },
          [](Launch& self, const Dims& grid) { self.grid = grid; },
          "The number of groups along each axis.")
      .def_prop_rw(
          "block", [](const Launch& self) { return axes_of(self.block); },
          [](Launch& self, const Dims& block) { self.block = block; },
          "The number of threads in a group along each axis.")
      .def_rw("shared_bytes", &Launch::shared_bytes,
              "The shared memory for each group whose size is chosen at the launch.")
      .def_prop_rw(
          "stream", [](const Launch& self) { return self.stream; },
          [](Launch& self, std::optional<Stream> stream) { self.stream = std::move(stream); },
          nb::for_setter("stream"_a.none()), "The stream to run on, or None for the current one.")
      .def_static(
          "suggest",
          [](const Dims& size, const Like<Device>& device) {
            return Launch::suggest(size, *device);
          },
          "size"_a, "device"_a, "A thread for each position, in groups that suit the device.")
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "Launch(grid={0.grid}, block={0.block}, shared_bytes={0.shared_bytes}, "
                   "stream={0.stream})")
            .format(self);
      });
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_launch(module);
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&PythonKernel::traverse)},
       {Py_tp_clear, reinterpret_cast<void*>(&PythonKernel::clear)},
       {}}};
  nb::class_<PythonKernel>(module, "Kernel",
                           "A kernel of your own, in one source for every GPU API.",
                           nb::type_slots(slots.data()))
      .def("__init__", &make_kernel, "name"_a, "params"_a, "body"_a = "", "shared"_a = "",
           "helpers"_a = "", nb::kw_only(), "native"_a = nb::none(), "plan"_a = nb::none(),
           "cpu"_a = nb::none(),
           "`params` declares the arguments, and `body` is the code of one thread, in\n"
           "Treadle's dialect. `shared` declares a group's shared arrays, and `helpers`\n"
           "holds functions. `native` maps an API's name to source of its own. `plan` gives\n"
           "the Launch for a size and a device, and `cpu` runs in the kernel's place on the\n"
           "CPU.")
      .def_static(
          "add", [] { return PythonKernel{Kernel::add()}; },
          "A ready-made kernel that adds. It takes a, b and out.")
      .def_static(
          "matmul", [] { return PythonKernel{Kernel::matmul()}; },
          "A ready-made kernel that multiplies matrices. It takes a, b and out.")
      .def_static(
          "convolution",
          [](const Dims& stride, const Like<Padding>& padding, const Dims& dilation,
             std::int64_t groups, bool bias) {
            return PythonKernel{Kernel::convolution(
                {.stride = stride, .padding = *padding, .dilation = dilation, .groups = groups},
                bias)};
          },
          "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1, nb::kw_only(),
          "bias"_a = false,
          "A ready-made kernel that convolves. It takes x, weight, a bias if it has one,\n"
          "and out.")
      .def_prop_ro(
          "name", [](const PythonKernel& self) { return self.kernel.name(); },
          "The name that it was given.")
      .def(
          "set_argument",
          [](const PythonKernel& self, std::int64_t index, const Operand& value) {
            unlocked([&] { self.kernel.set_argument(index, value); });
          },
          "index"_a, "value"_a.none(), "Keeps a value for later calls. None drops it.")
      .def(
          "suggest",
          [](const PythonKernel& self, const Dims& size, const Like<Device>& device) {
            return unlocked([&] { return self.kernel.suggest(size, *device); });
          },
          "size"_a, "device"_a, "What a call with this size launches.")
      .def(
          "__call__",
          [](const PythonKernel& self, const nb::args& given, nb::handle size,
             std::optional<Launch> launch) {
            std::vector<Operand> arguments;
            for (const nb::handle item : given) arguments.push_back(to_operand(item));
            const LaunchOptions options = launch_options(size, std::move(launch));
            unlocked([&] { self.kernel(arguments, options); });
          },
          "arguments"_a, "size"_a = nb::none(), "launch"_a = nb::none(),
          nb::sig("def __call__(self, *arguments: treadle.Tensor | float, size: int | "
                  "Sequence[int] | None = None, launch: treadle.Launch | None = None) -> None"),
          "Runs it on the arguments, with a thread for each position of `size`, or as\n"
          "`launch` says.")
      .def("__repr__", [](nb::handle self) { return nb::str("Kernel({0.name!r})").format(self); });

  nb::class_<Executor>(module, "Executor", "Runs kernels on one device, on tensors or host arrays.")
      .def(
          "__init__",
          [](Executor* self, const Like<Device>& device) { new (self) Executor(*device); },
          "device"_a, "An executor for the device.")
      .def_prop_ro("device", &Executor::device, "The device that runs its kernels.")
      .def(
          "run",
          [](const Executor& self, const PythonKernel& kernel, const InputList& inputs,
             const OutputList& outputs, const DimsObject& size, std::optional<Launch> launch) {
            const std::vector<Executor::Argument> read = executor_arguments(inputs);
            const std::vector<Executor::Argument> written = executor_arguments(outputs);
            const LaunchOptions options = launch_options(size, std::move(launch));
            unlocked([&] { self.run(kernel.kernel, read, written, options); });
          },
          "kernel"_a, "inputs"_a, "outputs"_a, nb::kw_only(), "size"_a = nb::none(),
          "launch"_a = nb::none(),
          "Runs the kernel. Arrays on the host are uploaded, and those among the outputs\n"
          "are read back.");
}

}  // namespace treadle::python
