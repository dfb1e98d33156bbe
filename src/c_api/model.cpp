// Models from ONNX files.
#include "treadle/model.hpp"

#include <map>

#include "c_api/named.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

/// A TensorInfo as C's arrays.
struct FlatInfo {
  explicit FlatInfo(const TensorInfo& info)
      : dtype(info.dtype ? number_of(*info.dtype) : -1), has_shape(info.shape.has_value()) {
    if (!has_shape) return;
    for (const Dimension& size : *info.shape) {
      const auto* symbol = std::get_if<std::string>(&size);
      sizes.push_back(symbol != nullptr ? -1 : std::get<std::int64_t>(size));
      symbols.push_back(symbol != nullptr ? whole_c_string(*symbol) : "");
    }
  }

  treadle_dtype dtype;
  bool has_shape;
  std::vector<std::int64_t> sizes;
  std::vector<const char*> symbols;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the C header's name
struct treadle_model {
  explicit treadle_model(Model loaded) : model(std::move(loaded)), plan(model.plan()) {
    for (const TensorInfo& info : model.inputs()) inputs.push_back(add(info));
    for (const TensorInfo& info : model.outputs()) outputs.push_back(add(info));
  }

  const char* add(const TensorInfo& info) {
    infos.try_emplace(info.name, info);
    return whole_c_string(info.name);
  }

  Model model;
  std::string plan;
  std::map<std::string, FlatInfo> infos;
  std::vector<const char*> inputs;
  std::vector<const char*> outputs;
};

treadle_status treadle_load_model(const char* path, treadle_device* device,
                                  treadle_model** result) {
  return give(__func__, result, [&] {
    return new treadle_model(load_model(path_argument(path), device_of(device)));
  });
}

treadle_status treadle_model_inputs(const treadle_model* model, const char* const** names,
                                    int64_t* count) {
  return give(__func__, names, [&] {
    required(count, "count") = std::ssize(required(model, "model").inputs);
    return model->inputs.data();
  });
}

treadle_status treadle_model_outputs(const treadle_model* model, const char* const** names,
                                     int64_t* count) {
  return give(__func__, names, [&] {
    required(count, "count") = std::ssize(required(model, "model").outputs);
    return model->outputs.data();
  });
}

treadle_status treadle_model_tensor_info(const treadle_model* model, const char* name,
                                         treadle_dtype* dtype, int32_t* ndim, const int64_t** sizes,
                                         const char* const** symbols) {
  return give(__func__, dtype, [&] {
    const auto found = required(model, "model").infos.find(&required(name, "name"));
    if (found == model->infos.end()) {
      refuse("the model has no input or output " + detail::io::quote(name));
    }
    const FlatInfo& info = found->second;
    std::tie(required(ndim, "ndim"), required(sizes, "sizes"), required(symbols, "symbols")) =
        std::tuple(info.has_shape ? static_cast<int32_t>(info.sizes.size()) : -1, info.sizes.data(),
                   info.symbols.data());
    return info.dtype;
  });
}

treadle_status treadle_model_metadata(const treadle_model* model, treadle_metadata** result) {
  return give(__func__, result,
              [&] { return new treadle_metadata(required(model, "model").model.metadata()); });
}

treadle_status treadle_model_plan(const treadle_model* model, const char** text) {
  return give(__func__, text, [&] { return required(model, "model").plan.c_str(); });
}

treadle_status treadle_model_call(const treadle_model* model, const char* const* names,
                                  treadle_tensor* const* tensors, int64_t count,
                                  treadle_named_tensors** result) {
  return give(__func__, result, [&] {
    const NamedTensors inputs = by_name(names, tensors_of(tensors, count));
    return new treadle_named_tensors(required(model, "model").model(inputs));
  });
}

void treadle_model_release(treadle_model* model) { delete model; }
