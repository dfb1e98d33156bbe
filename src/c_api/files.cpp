// Loading and saving.
#include "treadle/files.hpp"

#include "c_api/named.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

treadle_status treadle_load(const char* path, treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] { return load(path_argument(path), device_of(device)); });
}

treadle_status treadle_save(const char* path, const treadle_tensor* x) {
  return guard(__func__, [&] { save(path_argument(path), tensor_of(x)); });
}

treadle_status treadle_load_all(const char* path, treadle_device* device,
                                treadle_named_tensors** result) {
  return give(__func__, result, [&] {
    return new treadle_named_tensors(load_all(path_argument(path), device_of(device)));
  });
}

treadle_status treadle_load_all_with(const char* path, treadle_device* device,
                                     const char* const* names, int64_t count,
                                     const treadle_dtype* dtype, treadle_named_tensors** result) {
  return give(__func__, result, [&] {
    LoadOptions options;
    if (names != nullptr) options.names = texts_of(names, count, "names");
    if (dtype != nullptr) options.dtype = dtype_of(*dtype);
    return new treadle_named_tensors(load_all(path_argument(path), device_of(device), options));
  });
}

treadle_status treadle_save_all(const char* path, const char* const* names,
                                treadle_tensor* const* tensors, int64_t count) {
  return guard(__func__,
               [&] { save_all(path_argument(path), by_name(names, tensors_of(tensors, count))); });
}

treadle_status treadle_save_all_with(const char* path, const char* const* names,
                                     treadle_tensor* const* tensors, int64_t count,
                                     const char* const* metadata_names,
                                     const char* const* metadata_values, int64_t metadata_count) {
  return guard(__func__, [&] {
    const auto values = texts_of(metadata_values, metadata_count, "metadata_values");
    save_all(path_argument(path), by_name(names, tensors_of(tensors, count)),
             {.metadata = by_name(metadata_names, values)});
  });
}

treadle_status treadle_named_tensors_list(const treadle_named_tensors* all,
                                          const char* const** names, int64_t* count) {
  return give(__func__, names, [&] {
    required(count, "count") = std::ssize(required(all, "all").names);
    return all->names.data();
  });
}

treadle_status treadle_named_tensors_get(const treadle_named_tensors* all, const char* name,
                                         treadle_tensor** result) {
  return make(__func__, result, [&] {
    const auto found = required(all, "all").tensors.find(&required(name, "name"));
    if (found == all->tensors.end()) refuse("there is no tensor \"" + std::string(name) + "\"");
    return found->second;
  });
}

void treadle_named_tensors_release(treadle_named_tensors* all) { delete all; }

treadle_status treadle_load_metadata(const char* path, treadle_metadata** result) {
  return give(__func__, result,
              [&] { return new treadle_metadata(load_metadata(path_argument(path))); });
}

treadle_status treadle_metadata_list(const treadle_metadata* metadata, const char* const** names,
                                     const char* const** values, int64_t* count) {
  return give(__func__, names, [&] {
    required(count, "count");
    required(values, "values") = required(metadata, "metadata").values.data();
    *count = std::ssize(metadata->names);
    return metadata->names.data();
  });
}

void treadle_metadata_release(treadle_metadata* metadata) { delete metadata; }
