// Models from ONNX files.
#include <nanobind/stl/filesystem.h>

#include <algorithm>

#include "arguments.hpp"
#include "records.hpp"
#include "treadle/model.hpp"

namespace treadle::python {
namespace {

// A name that is not UTF-8 survives the way out and back in.
constexpr const char* name_errors = "surrogateescape";

using InputMapping =
    Annotated<"collections.abc.Mapping[str, treadle.Tensor | numpy.typing.ArrayLike]">;
using DeclaredShape = Annotated<"tuple[int | str | None, ...] | None">;
using InfoList = nb::typed<nb::list, TensorInfo>;

DeclaredShape declared_shape(const TensorInfo& info) {
  if (!info.shape) return nb::object(nb::none());
  nb::list sizes;
  for (const Dimension& size : *info.shape) {
    if (const auto* symbol = std::get_if<std::string>(&size)) {
      sizes.append(symbol->empty() ? nb::none() : nb::object(to_text(*symbol, name_errors)));
    } else {
      sizes.append(std::get<std::int64_t>(size));
    }
  }
  return nb::object(nb::tuple(sizes));
}

InfoList list_of(const std::vector<TensorInfo>& infos) {
  nb::list list;
  for (const TensorInfo& info : infos) list.append(nb::cast(info, nb::rv_policy::copy));
  return list;
}

/// Lists and numbers have no width of their own, so they take the input's type if it can hold them.
Tensor input_of(const Model& model, const std::string& name, nb::handle value) {
  if (is_tensor(value)) return tensor_in(value);
  if (nb::hasattr(value, "dtype")) return copy_of_data(value, {.device = model.device()});
  const Tensor plain = copy_of_data(value, {.device = "cpu"});
  const auto info = std::ranges::find(model.inputs(), name, &TensorInfo::name);
  const bool adapts = info != model.inputs().end() && info->dtype &&
                      (plain.size() == 0 || detail::is_float(*info->dtype) ||
                       detail::kind_of(*info->dtype) == detail::kind_of(plain.dtype()));
  return adapts ? copy_of_data(value, {info->dtype, model.device()}) : plain;
}

nb::typed<nb::dict, nb::str, Tensor> call_model(const Model& model, const InputMapping& inputs) {
  if (!nb::hasattr(inputs, "items")) {
    throw DTypeError("model: expected a mapping of the inputs' names to tensors, got " +
                     class_of(inputs));
  }
  NamedTensors given;
  for (const nb::handle entry : inputs.attr("items")()) {
    const nb::object key = entry[0];
    if (!nb::isinstance<nb::str>(key)) {
      throw DTypeError("model: an input's name must be text, got " + class_of(key));
    }
    const nb::bytes bytes(key.attr("encode")("utf-8", name_errors));
    const std::string name(bytes.c_str(), bytes.size());
    const auto named = [&](const Error& error) {
      return std::string("model: input ") + nb::repr(key).c_str() + ": " + error.what();
    };
    try {
      given[name] = input_of(model, name, entry[1]);
    } catch (const DTypeError& error) {
      throw DTypeError(named(error));
    } catch (const ShapeError& error) {
      throw ShapeError(named(error));
    } catch (const ArgumentError& error) {
      throw ArgumentError(named(error));
    }
  }
  const Interruptible by_signals;
  nb::dict outputs;
  for (const auto& [name, y] : unlocked([&] { return model(given); })) {
    outputs[to_text(name, name_errors)] = to_object(y);
  }
  return outputs;
}

nb::typed<nb::dict, nb::str, nb::str> metadata_in(const Model& model) {
  nb::dict texts;
  for (const auto& [name, value] : model.metadata()) {
    texts[to_text(name, name_errors)] = to_text(value, name_errors);
  }
  return texts;
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo",
                         "A model's input or output, as its file declares it.")
      .def_prop_ro(
          "name", [](const TensorInfo& self) { return to_text(self.name, name_errors); },
          "Its key in a call's inputs or outputs.")
      .def_prop_ro(
          "dtype", [](const TensorInfo& self) { return self.dtype; },
          "Its type, or None if the file leaves that out.")
      .def_prop_ro("shape", &declared_shape,
                   "Each size, or the symbol of one that may change, or None for one with no\n"
                   "symbol. It is None if the file leaves the shape out.")
      .def("__repr__", &describe_fields);

  nb::class_<Model>(module, "Model", "What `load_model` gives. Threads may share one.")
      .def("__call__", &call_model, "inputs"_a,
           "Takes a tensor or an array for each input, by name. Gives new tensors on the\n"
           "model's device, by name and in the file's order.")
      .def_prop_ro(
          "inputs", [](const Model& self) { return list_of(self.inputs()); },
          "A `TensorInfo` for each input.")
      .def_prop_ro(
          "outputs", [](const Model& self) { return list_of(self.outputs()); },
          "A `TensorInfo` for each output.")
      .def_prop_ro("metadata", &metadata_in, "The text that the file holds beside the model.")
      .def_prop_ro("device", &Model::device, "Where it runs.")
      .def("plan", &Model::plan,
           "The nodes that a call runs, as text: which are on the host, and which are\n"
           "compiled together.");

  module.def(
      "load_model",
      [](const std::filesystem::path& file, const Like<Device>& device) {
        return unlocked([&] { return load_model(file, device.value); });
      },
      "path"_a, "device"_a = nb::none(), "Reads an .onnx file and its external data.");
}

}  // namespace treadle::python
