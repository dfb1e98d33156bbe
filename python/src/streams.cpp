#include "streams.hpp"

#include <nanobind/stl/pair.h>

#include <algorithm>
#include <memory>

#include "arguments.hpp"
#include "treadle/interop.hpp"
#include "treadle/stream.hpp"

namespace treadle::python {
namespace {

struct OpenScope {
  const Stream* stream;
  std::unique_ptr<StreamScope> scope;
};

/// This thread's `with` blocks, innermost last. One stream may be in several.
thread_local std::vector<OpenScope> open_scopes;

const Stream& enter(const Stream& stream) {
  open_scopes.push_back({&stream, std::make_unique<StreamScope>(stream)});
  return stream;
}

void leave(const Stream& stream, const nb::args& /*exception*/) {
  const auto open = std::find_if(open_scopes.rbegin(), open_scopes.rend(),
                                 [&](const OpenScope& each) { return each.stream == &stream; });
  if (open == open_scopes.rend()) throw ArgumentError("Stream: this thread has not entered it");
  open_scopes.erase(std::next(open).base());
}

void* to_pointer(std::uintptr_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr): the caller's handle
}

std::uintptr_t to_number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

Stream wrap(const Like<Device>& device, nb::handle native) {
  const bool describes_itself = nb::hasattr(native, "__cuda_stream__");
  if (describes_itself && (*device).kind() != DeviceKind::cuda) {
    throw DeviceError("Stream.wrap: a CUDA stream needs a CUDA device, got " + to_string(*device));
  }
  const std::int64_t handle =
      describes_itself ? to_integer(native.attr("__cuda_stream__")()[1]) : to_integer(native);
  if (handle < 0) {
    throw ArgumentError("Stream.wrap: a handle must not be negative, got " +
                        std::to_string(handle));
  }
  return unlocked([&] { return Stream::wrap(*device, to_pointer(handle)); });
}

std::pair<int, std::uintptr_t> describe_cuda_stream(const Stream& stream) {
  if (stream.device().kind() != DeviceKind::cuda) {
    throw DeviceError("__cuda_stream__: the stream must be on CUDA, got " +
                      to_string(stream.device()));
  }
  constexpr int protocol_version = 0;
  return {protocol_version, to_number(stream.native())};
}

TensorObject borrow(std::uintptr_t pointer, const Dims& shape, const std::optional<Dims>& strides,
                    const Like<DType>& dtype, const Like<Device>& device, bool read_only,
                    std::int64_t offset, nb::handle owner) {
  BlobOptions options{.strides = strides,
                      .dtype = dtype.value.value_or(float32),
                      .device = device.value,
                      .read_only = read_only,
                      .offset = offset};
  if (!owner.is_none()) {
    options.deleter = [owner](void* /*pointer*/) {
      clean_up_in_python([owner] { owner.dec_ref(); });
    };
  }
  Tensor x = unlocked([&] { return from_blob(to_pointer(pointer), shape, options); });
  if (options.deleter) owner.inc_ref();
  return to_object(std::move(x));
}

}  // namespace

void bind_streams(nb::module_& module) {
  const nb::call_guard<Unlocked> others_run;
  nb::class_<Stream>(module, "Stream", "An ordered line of work. `with` makes it current.")
      .def(
          "__init__", [](Stream* self, const Like<Device>& device) { new (self) Stream(*device); },
          "device"_a, "A new stream on the device.")
      .def_static("wrap", &wrap, "device"_a, "native"_a, nb::keep_alive<0, 2>(),
                  "The caller's CUDA stream or OpenCL queue, as an address. A PyTorch or CuPy "
                  "stream may be given itself, and is then kept alive.")
      .def_prop_ro("device", &Stream::device, "The device that runs its work.")
      .def_prop_ro(
          "native", [](const Stream& self) { return to_number(self.native()); },
          "Its CUDA stream or OpenCL queue, as an address.")
      .def("synchronize", &Stream::synchronize, others_run, "Waits for all the work that it holds.")
      .def("wait", &Stream::wait, "event"_a, others_run, "Later work here starts after the event.")
      .def("prepare_read", &Stream::prepare_read, "tensor"_a, others_run,
           "Call it before queueing your own work that reads the tensor.")
      .def("prepare_write", &Stream::prepare_write, "tensor"_a, others_run,
           "Call it before queueing your own work that writes the tensor.")
      .def("__cuda_stream__", &describe_cuda_stream)
      .def(
          "__eq__", [](const Stream& a, const Stream& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Stream& self) { return to_number(&self.state()); })
      .def("__enter__", &enter, nb::rv_policy::reference)
      .def("__exit__", &leave);

  nb::class_<Event>(module, "Event", "The moment when the work that a stream holds now is done.")
      .def(
          "__init__",
          [](Event* self, const Stream& stream) {
            new (self) Event(unlocked([&] { return Event(stream); }));
          },
          "stream"_a, "Marks the work that the stream holds now.")
      .def_prop_ro("device", &Event::device, "The device of its stream.")
      .def("is_done", &Event::is_done, "Whether that work has finished. It does not wait.")
      .def("synchronize", &Event::synchronize, others_run, "Waits until that work has finished.")
      .def("seconds_since", &Event::seconds_since, "earlier"_a, others_run,
           "The time since an earlier event, by the device's own clock. It waits for both.");

  module.def(
      "current_stream",
      [](const Like<Device>& device) { return unlocked([&] { return current_stream(*device); }); },
      "device"_a, "The stream that this thread's calls on the device go to.");
  module.def(
      "opencl_device", [](std::uintptr_t queue) { return opencl_device(to_pointer(queue)); },
      "queue"_a, others_run, "The device of a `cl_command_queue`, in that queue's own context.");
  module.def(
      "native_memory",
      [](const Tensor& tensor) {
        const NativeMemory memory = native_memory(tensor);
        return std::pair(to_number(memory.pointer), memory.offset);
      },
      "tensor"_a,
      "The tensor's address or `cl_mem`, and its first element's offset from that, in\n"
      "elements.");
}

void bind_from_blob(nb::module_& module) {
  module.def("from_blob", &borrow, "pointer"_a, "shape"_a, nb::kw_only(), "strides"_a = nb::none(),
             "dtype"_a = nb::none(), "device"_a = nb::none(), "read_only"_a = false, "offset"_a = 0,
             "owner"_a = nb::none(),
             "A view of your own memory, given as an address or a `cl_mem`, with no copy. It\n"
             "keeps `owner` alive.");
}

}  // namespace treadle::python
