// Loading and saving.
#include "data/files.hpp"

#include <nanobind/stl/filesystem.h>

#include "arguments.hpp"
#include "treadle/files.hpp"

namespace treadle::python {
namespace {

using std::filesystem::path;

// Text that is not UTF-8 reaches the library, whose refusal names the file and the text.
constexpr const char* text_errors = "surrogatepass";

std::string bytes_of(nb::handle text) {
  const nb::bytes bytes(text.attr("encode")("utf-8", text_errors));
  return {bytes.c_str(), bytes.size()};
}

/// `convert` gives nothing for a value that is not one of `kind`.
template <class Value, class Convert>
detail::OrderedMap<Value> entries_in(const std::string& op, nb::handle mapping,
                                     const std::string& kind, Convert convert) {
  if (!nb::hasattr(mapping, "items")) {
    throw DTypeError(op + ": expected a mapping of text to " + kind + ", got " + class_of(mapping));
  }
  const auto refuse_entry = [&](nb::handle name, nb::handle value) {
    throw DTypeError(op + ": entries must map text to " + kind + ", got " + class_of(name) +
                     " and " + class_of(value) + " at " + nb::repr(name).c_str());
  };
  detail::OrderedMap<Value> entries;
  for (const nb::handle entry : mapping.attr("items")()) {
    const nb::object name = entry[0];
    const nb::object value = entry[1];
    const std::optional<Value> converted = convert(value);
    if (!nb::isinstance<nb::str>(name) || !converted) refuse_entry(name, value);
    if (!entries.try_emplace(bytes_of(name), *converted).second) {
      throw ArgumentError(op + ": names must differ, got " + nb::repr(name).c_str() + " twice");
    }
  }
  return entries;
}

Names names_in(nb::handle names) {
  if (names.is_none()) return {};
  if (nb::isinstance<nb::str>(names) || !nb::isinstance<nb::iterable>(names)) {
    throw DTypeError("load_all: names must be a collection of text, got one " + class_of(names));
  }
  std::vector<std::string> list;
  for (const nb::handle name : names) {
    if (!nb::isinstance<nb::str>(name)) {
      throw DTypeError("load_all: each name must be text, got " + class_of(name));
    }
    list.push_back(bytes_of(name));
  }
  return list;
}

nb::typed<nb::dict, nb::str, Tensor> load_named(
    const path& file, const Like<Device>& device,
    const Annotated<"collections.abc.Iterable[str]">& names, Like<DType> dtype) {
  const LoadOptions options{names_in(names), dtype.value};
  nb::dict named;
  for (const auto& [name, x] : unlocked([&] { return load_all(file, device.value, options); })) {
    named[to_text(name, text_errors)] = to_object(x);
  }
  return named;
}

nb::typed<nb::dict, nb::str, nb::str> load_texts(const path& file) {
  nb::dict texts;
  for (const auto& [name, value] : unlocked([&] { return load_metadata(file); })) {
    texts[to_text(name, text_errors)] = to_text(value, text_errors);
  }
  return texts;
}

void save_named(const path& file, const TensorMapping& tensors,
                const Annotated<"collections.abc.Mapping[str, str]">& metadata) {
  const NamedTensors named = named_tensors_in("save_all", tensors);
  SaveOptions options;
  if (!metadata.is_none()) {
    options.metadata =
        entries_in<std::string>("save_all: metadata", metadata, "text", [](nb::handle value) {
          return nb::isinstance<nb::str>(value) ? std::optional(bytes_of(value)) : std::nullopt;
        });
  }
  unlocked([&] { save_all(file, named, options); });
}

}  // namespace

NamedTensors named_tensors_in(const std::string& op, const TensorMapping& tensors) {
  return entries_in<Tensor>(op, tensors, "tensors", [](nb::handle value) {
    return is_tensor(value) ? std::optional(tensor_in(value)) : std::nullopt;
  });
}

void bind_files(nb::module_& module) {
  module.def(
      "load",
      [](const path& file, const Like<Device>& device) {
        return compute({}, [&] { return load(file, device.value); });
      },
      "path"_a, "device"_a = nb::none(), "Reads a .npy file.");
  module.def("save", &save, "path"_a, "tensor"_a, nb::call_guard<Unlocked>(),
             "Writes a .npy file, and replaces an old one only once the new one is whole.");
  module.def("load_all", &load_named, "path"_a, "device"_a = nb::none(), nb::kw_only(),
             "names"_a = nb::none(), "dtype"_a = nb::none(),
             "Reads the named tensors of a .safetensors or .npz file, or the shards of a\n"
             ".safetensors.index.json, in the file's order or that of `names`. `dtype`\n"
             "converts only the float tensors.");
  module.def("load_metadata", &load_texts, "path"_a,
             "Reads the text that a file of named tensors holds beside them.");
  module.def("save_all", &save_named, "path"_a, "tensors"_a, nb::kw_only(),
             "metadata"_a = nb::none(),
             "Writes named tensors. The path's extension, .safetensors or .npz, picks the\n"
             "format.");
}

}  // namespace treadle::python
