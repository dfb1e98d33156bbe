// Named tensors and metadata, as the C functions take and give them.
#pragma once

#include "c_api/boundary.hpp"
#include "io/source.hpp"
#include "treadle/files.hpp"

// NOLINTBEGIN(readability-identifier-naming): the C header's names
struct treadle_named_tensors {
  explicit treadle_named_tensors(treadle::NamedTensors named);

  treadle::NamedTensors tensors;
  std::vector<const char*> names;
};

struct treadle_metadata {
  explicit treadle_metadata(treadle::Metadata texts);

  treadle::Metadata entries;
  std::vector<const char*> names;
  std::vector<const char*> values;
};
// NOLINTEND(readability-identifier-naming)

namespace treadle::detail::c_api {

std::vector<std::string> texts_of(const char* const* texts, std::int64_t count, const char* what);
/// Refuses text with a null character.
const char* whole_c_string(const std::string& text);

template <class Value>
OrderedMap<Value> by_name(const char* const* names, const std::vector<Value>& values) {
  OrderedMap<Value> all;
  for (const std::string& name : texts_of(names, std::ssize(values), "names")) {
    if (!all.try_emplace(name, values[all.size()]).second) {
      refuse("names must differ, got " + io::quote(name) + " twice");
    }
  }
  return all;
}

}  // namespace treadle::detail::c_api
