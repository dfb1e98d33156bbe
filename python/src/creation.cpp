// New tensors, and files.
#include <nanobind/stl/filesystem.h>

#include "arguments.hpp"
#include "treadle/files.hpp"

namespace treadle::python {
namespace {

using std::filesystem::path;
using Seed = std::optional<std::uint64_t>;

// A name in a file need not be UTF-8, and comes back unchanged when it is saved again.
constexpr const char* name_errors = "surrogateescape";

auto dtype_argument() { return "dtype"_a = nb::none(); }
auto device_argument() { return "device"_a = nb::none(); }
auto leaf_argument() { return "requires_grad"_a = false; }

void bind_filled(nb::module_& module, const char* name,
                 Tensor (*create)(const Shape&, const CreateOptions&)) {
  module.def(
      name,
      [create](const Shape& shape, Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
        return compute({}, [&] { return create(shape, {dtype.value, device.value, is_leaf}); });
      },
      "shape"_a, dtype_argument(), device_argument(), nb::kw_only(), leaf_argument());
}

void bind_random(nb::module_& module, const char* name,
                 Tensor (*draw)(const Shape&, const RandomOptions&), const char* doc) {
  module.def(
      name,
      [draw](const Shape& shape, Like<DType> dtype, const Like<Device>& device, Seed seed,
             bool is_leaf) {
        return compute({}, [&] {
          return draw(shape, {.dtype = dtype.value,
                              .device = device.value,
                              .seed = seed,
                              .requires_grad = is_leaf});
        });
      },
      "shape"_a, dtype_argument(), device_argument(), nb::kw_only(), "seed"_a = nb::none(),
      leaf_argument(), doc);
}

TensorObject count(Scalar start, nb::handle stop, Scalar step, Like<DType> dtype,
                   const Like<Device>& device, bool is_leaf) {
  const Scalar first = stop.is_none() ? Scalar(0) : start;
  const Scalar end = stop.is_none() ? start : to_scalar(stop);
  return compute({}, [&] {
    return arange(first, end, step, {dtype.value, device.value, is_leaf});
  });
}

nb::typed<nb::dict, nb::str, Tensor> load_named(const path& file, const Like<Device>& device) {
  nb::dict named;
  for (const auto& [name, x] : unlocked([&] { return load_all(file, device.value); })) {
    named[to_text(name, name_errors)] = to_object(x);
  }
  return named;
}

void save_named(const path& file, const nb::typed<nb::mapping, nb::str, Tensor>& tensors) {
  if (!nb::hasattr(tensors, "items")) {
    throw DTypeError("save_all: expected a mapping of text to tensors, got " + class_of(tensors));
  }
  NamedTensors named;
  for (const nb::handle entry : tensors.items()) {
    const nb::object name = entry[0];
    const nb::object x = entry[1];
    if (!nb::isinstance<nb::str>(name) || !is_tensor(x)) {
      throw DTypeError("save_all: entries must map text to tensors, got " + class_of(name) +
                       " and " + class_of(x));
    }
    const nb::bytes bytes(name.attr("encode")("utf-8", name_errors));
    named.emplace(std::string(bytes.c_str(), bytes.size()), tensor_in(x));
  }
  unlocked([&] { save_all(file, named); });
}

}  // namespace

void bind_creation(nb::module_& module) {
  module.def(
      "tensor",
      [](nb::handle data, Like<DType> dtype, const Like<Device>& device, bool is_leaf) {
        return to_object(copy_of_data(data, {dtype.value, device.value}).requires_grad(is_leaf));
      },
      "data"_a, dtype_argument(), device_argument(), nb::kw_only(), leaf_argument(),
      "A row-major copy of a tensor, an array, nested lists or a number.");
  bind_filled(module, "empty", &empty);
  bind_filled(module, "zeros", &zeros);
  bind_filled(module, "ones", &ones);
  module.def(
      "full",
      [](const Shape& shape, Scalar value, Like<DType> dtype, const Like<Device>& device,
         bool is_leaf) {
        return compute({}, [&] {
          return full(shape, value, {dtype.value, device.value, is_leaf});
        });
      },
      "shape"_a, "fill_value"_a, dtype_argument(), device_argument(), nb::kw_only(),
      leaf_argument());
  module.def("arange", &count, "start"_a, "stop"_a = nb::none(), "step"_a = 1, dtype_argument(),
             device_argument(), nb::kw_only(), leaf_argument(),
             "With one argument, it counts from 0 up to that.");
  bind_random(module, "rand", &rand, "Uniform in [0, 1). A seed gives the same on every device.");
  bind_random(module, "randn", &randn, "Standard normal. A seed gives the same on every device.");
}

void bind_files(nb::module_& module) {
  module.def(
      "load",
      [](const path& file, const Like<Device>& device) {
        return compute({}, [&] { return load(file, device.value); });
      },
      "path"_a, device_argument(), "Reads a .npy file.");
  module.def("save", &save, "path"_a, "tensor"_a, nb::call_guard<Unlocked>(),
             "Writes a .npy file, and replaces an old one only once the new one is whole.");
  module.def("load_all", &load_named, "path"_a, device_argument(),
             "Reads a .safetensors or .npz file.");
  module.def("save_all", &save_named, "path"_a, "tensors"_a,
             "The path's extension, .safetensors or .npz, picks the format.");
}

}  // namespace treadle::python
