// Loading and saving.
#include "treadle/files.hpp"

#include "c_api/boundary.hpp"
#include "io/source.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

// NOLINTBEGIN(readability-identifier-naming): the C header's names
struct treadle_named_tensors {
  NamedTensors tensors;
  std::vector<const char*> names;
};

struct treadle_metadata {
  Metadata entries;
  std::vector<const char*> names;
  std::vector<const char*> values;
};
// NOLINTEND(readability-identifier-naming)

namespace {

std::vector<std::string> texts_of(const char* const* texts, std::int64_t count, const char* what) {
  if (count < 0) refuse("count must not be negative, got " + std::to_string(count));
  std::vector<std::string> all;
  for (std::int64_t i = 0; i < count; ++i) {
    all.emplace_back(&required((&required(texts, what))[i], "each text"));
  }
  return all;
}

template <class Value>
detail::OrderedMap<Value> by_name(const char* const* names, const std::vector<Value>& values) {
  detail::OrderedMap<Value> all;
  for (const std::string& name : texts_of(names, std::ssize(values), "names")) {
    if (!all.try_emplace(name, values[all.size()]).second) {
      refuse("names must differ, got " + detail::io::quote(name) + " twice");
    }
  }
  return all;
}

const char* whole_c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    refuse("a C string cannot hold the null character in " + detail::io::quote(text));
  }
  return text.c_str();
}

treadle_named_tensors* load_listed(const char* path, treadle_device* device,
                                   const LoadOptions& options) {
  auto all = std::make_unique<treadle_named_tensors>();
  all->tensors = load_all(&required(path, "path"), device_of(device), options);
  for (const auto& named : all->tensors) all->names.push_back(whole_c_string(named.first));
  return all.release();
}

}  // namespace

treadle_status treadle_load(const char* path, treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] { return load(&required(path, "path"), device_of(device)); });
}

treadle_status treadle_save(const char* path, const treadle_tensor* x) {
  return guard(__func__, [&] { save(&required(path, "path"), tensor_of(x)); });
}

treadle_status treadle_load_all(const char* path, treadle_device* device,
                                treadle_named_tensors** result) {
  return give(__func__, result, [&] { return load_listed(path, device, {}); });
}

treadle_status treadle_load_all_with(const char* path, treadle_device* device,
                                     const char* const* names, int64_t count,
                                     const treadle_dtype* dtype, treadle_named_tensors** result) {
  return give(__func__, result, [&] {
    LoadOptions options;
    if (names != nullptr) options.names = texts_of(names, count, "names");
    if (dtype != nullptr) options.dtype = dtype_of(*dtype);
    return load_listed(path, device, options);
  });
}

treadle_status treadle_save_all(const char* path, const char* const* names,
                                treadle_tensor* const* tensors, int64_t count) {
  return guard(__func__, [&] {
    save_all(&required(path, "path"), by_name(names, tensors_of(tensors, count)));
  });
}

treadle_status treadle_save_all_with(const char* path, const char* const* names,
                                     treadle_tensor* const* tensors, int64_t count,
                                     const char* const* metadata_names,
                                     const char* const* metadata_values, int64_t metadata_count) {
  return guard(__func__, [&] {
    const auto values = texts_of(metadata_values, metadata_count, "metadata_values");
    save_all(&required(path, "path"), by_name(names, tensors_of(tensors, count)),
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
  return give(__func__, result, [&] {
    auto metadata = std::make_unique<treadle_metadata>();
    metadata->entries = load_metadata(&required(path, "path"));
    for (const auto& [name, value] : metadata->entries) {
      metadata->names.push_back(whole_c_string(name));
      metadata->values.push_back(whole_c_string(value));
    }
    return metadata.release();
  });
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
