#include "c_api/named.hpp"

namespace treadle::detail::c_api {

std::vector<std::string> texts_of(const char* const* texts, std::int64_t count, const char* what) {
  if (count < 0) refuse("count must not be negative, got " + std::to_string(count));
  std::vector<std::string> all;
  for (std::int64_t i = 0; i < count; ++i) {
    all.emplace_back(&required((&required(texts, what))[i], "each text"));
  }
  return all;
}

const char* whole_c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    refuse("a C string cannot hold the null character in " + detail::io::quote(text));
  }
  return text.c_str();
}

}  // namespace treadle::detail::c_api

using treadle::detail::c_api::whole_c_string;

treadle_named_tensors::treadle_named_tensors(treadle::NamedTensors named)
    : tensors(std::move(named)) {
  for (const auto& entry : tensors) names.push_back(whole_c_string(entry.first));
}

treadle_metadata::treadle_metadata(treadle::Metadata texts) : entries(std::move(texts)) {
  for (const auto& [name, value] : entries) {
    names.push_back(whole_c_string(name));
    values.push_back(whole_c_string(value));
  }
}
