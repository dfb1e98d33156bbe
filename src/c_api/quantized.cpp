// Quantised weights, and GGUF files.
#include <span>

#include "c_api/named.hpp"
#include "treadle/gguf.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

// NOLINTBEGIN(readability-identifier-naming): the C header's names
struct treadle_quantized {
  Quantized value;
};

struct treadle_gguf {
  explicit treadle_gguf(GgufFile loaded) : contents(std::move(loaded)) {
    for (const auto& entry : contents.tensors) tensor_names.push_back(whole_c_string(entry.first));
    for (const auto& entry : contents.metadata) value_names.push_back(whole_c_string(entry.first));
  }

  GgufFile contents;
  std::vector<const char*> tensor_names;
  std::vector<const char*> value_names;
};
// NOLINTEND(readability-identifier-naming)

namespace {

const Quantized& quantized_of(const treadle_quantized* weight) {
  return required(weight, "weight").value;
}

template <class Value>
const Value& entry_named(const detail::OrderedMap<Value>& all, const char* name) {
  const auto found = all.find(&required(name, "name"));
  if (found == all.end()) refuse("the file has no " + detail::io::quote(name));
  return found->second;
}

/// Empty if the name has values of the other kind.
template <class T>
std::optional<std::span<const T>> values_named(const treadle_gguf* file, const char* name) {
  const GgufFile::Value& value = entry_named(required(file, "file").contents.metadata, name);
  if (const T* one = std::get_if<T>(&value)) return std::span(one, 1);
  if (const auto* all = std::get_if<std::vector<T>>(&value)) return std::span(*all);
  return std::nullopt;
}

template <class T>
const T& value_named(const treadle_gguf* file, const char* name, int64_t index, const char* kind) {
  const auto values = values_named<T>(file, name);
  if (!values) refuse(detail::io::quote(name) + " does not hold " + kind);
  return values->data()[checked("index", index, std::ssize(*values) - 1)];
}

}  // namespace

treadle_status treadle_quantize(const treadle_tensor* weight, int64_t bits, int64_t group_size,
                                treadle_quantized** result) {
  return make(__func__, result, [&] { return quantize(tensor_of(weight), {bits, group_size}); });
}

treadle_status treadle_dequantize(const treadle_quantized* weight, treadle_dtype dtype,
                                  treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return dequantize(quantized_of(weight), {dtype_of(dtype), into});
  });
}

treadle_status treadle_quantized_linear(const treadle_tensor* x, const treadle_quantized* weight,
                                        const treadle_tensor* bias, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return linear(tensor_of(x), quantized_of(weight), optional_tensor(bias), {into});
  });
}

treadle_status treadle_quantized_embedding(const treadle_tensor* indices,
                                           const treadle_quantized* weight, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return embedding(tensor_of(indices), quantized_of(weight), {into});
  });
}

treadle_status treadle_quantized_shape(const treadle_quantized* weight, const int64_t** sizes,
                                       int32_t* ndim) {
  return give(__func__, sizes, [&] {
    required(ndim, "ndim") = static_cast<int32_t>(quantized_of(weight).shape().size());
    return weight->value.shape().data();
  });
}

treadle_status treadle_quantized_format(const treadle_quantized* weight, const char** name) {
  return give(__func__, name, [&] { return quantized_of(weight).format().c_str(); });
}

treadle_status treadle_quantized_nbytes(const treadle_quantized* weight, int64_t* bytes) {
  return give(__func__, bytes, [&] { return quantized_of(weight).nbytes(); });
}

treadle_status treadle_quantized_device(const treadle_quantized* weight, treadle_device** device) {
  return give(__func__, device, [&] { return handle_of(quantized_of(weight).device()); });
}

treadle_status treadle_quantized_to(const treadle_quantized* weight, treadle_device* device,
                                    treadle_quantized** result) {
  return make(__func__, result, [&] { return quantized_of(weight).to(device_of(device)); });
}

void treadle_quantized_release(treadle_quantized* weight) { delete weight; }

treadle_status treadle_load_gguf(const char* path, treadle_device* device, treadle_gguf** result) {
  return give(__func__, result,
              [&] { return new treadle_gguf(load_gguf(path_argument(path), device_of(device))); });
}

treadle_status treadle_gguf_tensor_names(const treadle_gguf* file, const char* const** names,
                                         int64_t* count) {
  return give(__func__, names, [&] {
    required(count, "count") = std::ssize(required(file, "file").tensor_names);
    return file->tensor_names.data();
  });
}

treadle_status treadle_gguf_tensor(const treadle_gguf* file, const char* name,
                                   treadle_tensor** tensor, treadle_quantized** quantized) {
  return give(__func__, tensor, [&] {
    const GgufFile::Weight& weight = entry_named(required(file, "file").contents.tensors, name);
    treadle_quantized*& handle = required(quantized, "quantized");
    const auto* small = std::get_if<Quantized>(&weight);
    handle = small != nullptr ? new treadle_quantized{*small} : nullptr;
    return small != nullptr ? nullptr : new treadle_tensor{std::get<Tensor>(weight)};
  });
}

treadle_status treadle_gguf_metadata_names(const treadle_gguf* file, const char* const** names,
                                           int64_t* count) {
  return give(__func__, names, [&] {
    required(count, "count") = std::ssize(required(file, "file").value_names);
    return file->value_names.data();
  });
}

treadle_status treadle_gguf_metadata_count(const treadle_gguf* file, const char* name,
                                           int64_t* count, int* is_text) {
  return give(__func__, count, [&] {
    const auto texts = values_named<std::string>(file, name);
    const auto numbers = values_named<Scalar>(file, name);
    required(is_text, "is_text") = texts ? 1 : 0;
    return (texts ? std::ssize(*texts) : 0) + (numbers ? std::ssize(*numbers) : 0);
  });
}

treadle_status treadle_gguf_metadata_number(const treadle_gguf* file, const char* name,
                                            int64_t index, double* number, int64_t* integer) {
  return give(__func__, number, [&] {
    const Scalar value = value_named<Scalar>(file, name, index, "numbers");
    if (integer != nullptr) *integer = value.dtype() == float64 ? 0 : value.as<int64_t>();
    return value.as<double>();
  });
}

treadle_status treadle_gguf_metadata_text(const treadle_gguf* file, const char* name, int64_t index,
                                          const char** text, int64_t* length) {
  return give(__func__, text, [&] {
    const auto& value = value_named<std::string>(file, name, index, "text");
    required(length, "length") = std::ssize(value);
    return value.c_str();
  });
}

void treadle_gguf_release(treadle_gguf* file) { delete file; }
