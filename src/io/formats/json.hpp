// What the formats that hold JSON share.
#pragma once

#include <array>
#include <cstdint>
#include <streambuf>
#include <string>
#include <string_view>

#include "io/source.hpp"
#include "treadle/files.hpp"

namespace treadle::detail::io {

/// Hands text to the JSON parser piece by piece, so that it is never in memory whole.
class JsonBuffer final : public std::streambuf {
 public:
  /// `what` names the text in messages.
  JsonBuffer(Source& source, std::int64_t bytes, std::string_view what);

 private:
  int_type underflow() override;

  Source& source_;
  std::int64_t left_;
  std::string_view what_;
  std::array<char, 4096> piece_{};
};

// Their text must be UTF-8.
std::string json_string(const std::string& text);
std::string json_object(const Metadata& metadata);

/// An empty value under `name`. It refuses a name that is there already.
std::string& add_metadata(Metadata& metadata, const std::string& name, const Source& source);

}  // namespace treadle::detail::io
