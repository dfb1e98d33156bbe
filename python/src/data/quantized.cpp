// Quantised weights, and GGUF files.
#include "data/quantized.hpp"

#include <nanobind/stl/filesystem.h>

#include "treadle/gguf.hpp"

namespace treadle::python {
namespace {

nb::object gguf_object(const Tensor& tensor) { return to_object(tensor); }
nb::object gguf_object(const Quantized& weight) { return nb::cast(weight, nb::rv_policy::copy); }
/// A tokenizer's entries need not be UTF-8.
nb::object gguf_object(const std::string& text) { return to_text(text, "surrogateescape"); }

nb::object gguf_object(Scalar number) { return to_number_object(number); }

template <class T>
nb::object gguf_object(const std::vector<T>& values) {
  nb::list list;
  for (const T& value : values) list.append(gguf_object(value));
  return list;
}

template <class Variant>
nb::dict gguf_dict(const detail::OrderedMap<Variant>& entries) {
  nb::dict dict;
  for (const auto& [name, value] : entries) {
    dict[gguf_object(name)] = std::visit([](const auto& held) { return gguf_object(held); }, value);
  }
  return dict;
}

Annotated<"treadle.GgufFile"> read_gguf(const std::filesystem::path& file,
                                        const Like<Device>& device) {
  const GgufFile contents = unlocked([&] { return load_gguf(file, device.value); });
  return nb::module_::import_("treadle._results")
      .attr("GgufFile")(gguf_dict(contents.tensors), gguf_dict(contents.metadata));
}

}  // namespace

void bind_quantized(nb::module_& module) {
  nb::class_<Quantized>(module, "Quantized",
                        "A weight of 4 to 8 bits, for `linear` and `embedding`. It never changes.")
      .def_prop_ro(
          "shape", [](const Quantized& self) { return to_tuple(self.shape()); },
          "The size of each axis.")
      .def_prop_ro("format", &Quantized::format,
                   "GGUF's name for it, such as \"Q4_K\", or else its bits and group size, as in\n"
                   "\"int4_g32\".")
      .def_prop_ro("nbytes", &Quantized::nbytes, "The memory that it takes, scales included.")
      .def_prop_ro("device", &Quantized::device, "Where it is.")
      .def(
          "to",
          [](const Quantized& self, const Like<Device>& device) {
            return unlocked([&] { return self.to(*device); });
          },
          "device"_a, "The same weight on a device. It is copied only if it is elsewhere.")
      .def("__repr__", [](const Quantized& self) {
        return nb::str("Quantized(shape={}, format={!r}, device={!r})")
            .format(to_tuple(self.shape()), self.format(), to_string(self.device()));
      });

  module.def(
      "quantize",
      [](const Tensor& weight, std::int64_t bits, std::int64_t group_size) {
        return unlocked([&] { return quantize(weight, {bits, group_size}); });
      },
      "weight"_a, "bits"_a = 4, "group_size"_a = 32,
      "Rounds floats to 4 or 8 bits, with a scale for each `group_size` of them along\n"
      "the last axis.");
  module.def(
      "dequantize",
      [](const Quantized& weight, Like<DType> dtype, OptionalTensor out) {
        return compute(out, [&] {
          return dequantize(weight, {dtype.value.value_or(float32), *out});
        });
      },
      "weight"_a, optional_argument("dtype"), nb::kw_only(), out_argument(),
      "The floats that a `Quantized` stands for, by default in float32.");
  module.def("load_gguf", &read_gguf, "path"_a, "device"_a = nb::none(),
             "Reads a .gguf file's tensors and metadata. Quantised tensors stay so.");
}

}  // namespace treadle::python
