#include "io/formats/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace treadle::detail::io {

JsonBuffer::JsonBuffer(Source& source, std::int64_t bytes, std::string_view what)
    : source_(source), left_(bytes), what_(what) {
  source.require(bytes, what);
}

JsonBuffer::int_type JsonBuffer::underflow() {
  const std::int64_t bytes = std::min<std::int64_t>(left_, std::ssize(piece_));
  if (bytes == 0) return traits_type::eof();
  source_.read(piece_.data(), bytes, what_);
  left_ -= bytes;
  // The parser would take it for the end.
  if (std::string_view(piece_.data(), bytes).find('\0') != std::string_view::npos) {
    source_.refuse("{} is not valid JSON: it holds a null byte", what_);
  }
  setg(piece_.data(), piece_.data(), piece_.data() + bytes);
  return traits_type::to_int_type(piece_[0]);
}

std::string json_string(const std::string& text) { return nlohmann::json(text).dump(); }

std::string json_object(const Metadata& metadata) {
  std::string text = "{";
  for (const auto& [name, value] : metadata) {
    if (text.size() > 1) text += ',';
    text += json_string(name) + ':' + json_string(value);
  }
  return text + '}';
}

std::string& add_metadata(Metadata& metadata, const std::string& name, const Source& source) {
  const auto [place, is_new] = metadata.try_emplace(name);
  if (!is_new) source.refuse("the metadata has the name {} twice", quote(name));
  return place->second;
}

}  // namespace treadle::detail::io
