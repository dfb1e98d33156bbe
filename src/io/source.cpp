#include "io/source.hpp"

#include <array>
#include <bit>

namespace treadle::detail::io {

static_assert(std::endian::native == std::endian::little, "files are read with no byte swap");

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 1024;
  std::string shown;
  const bool is_text = is_utf8(text);
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues_character = is_text && (byte & 0xc0) == 0x80;
    if (shown.size() >= longest && !continues_character) return '"' + shown + "\"...";
    if (byte < 0x20 || byte == 0x7f || (byte > 0x7f && !is_text)) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      if (letter == '"' || letter == '\\') shown += '\\';
      shown += letter;
    }
  }
  return '"' + shown + '"';
}

bool is_utf8(std::string_view text) {
  constexpr std::array<std::uint32_t, 5> lowest_of_length{0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t at = 0; at < text.size();) {
    const auto first = static_cast<std::uint8_t>(text[at++]);
    const int length = std::countl_one(first);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    std::uint32_t code = first & (0x7fU >> length);
    for (int i = 1; i < length; ++i) {
      if (at == text.size() || (text[at] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[at++] & 0x3f);
    }
    const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < lowest_of_length[length] || code > 0x10ffff || is_surrogate) return false;
  }
  return true;
}

void Source::require(std::int64_t bytes, std::string_view what) const {
  if (bytes > remaining_) {
    refuse("the file is cut off: {} takes {} bytes, but {} are left", what, bytes, remaining_);
  }
}

void Source::read(void* destination, std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  if (bytes > 0 && read_some(destination, bytes) < bytes) {
    refuse("the file is cut off in {}", what);
  }
  remaining_ -= bytes;
}

std::string Source::read_text(std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  std::string text(bytes, '\0');
  read(text.data(), bytes, what);
  return text;
}

std::uint64_t Source::read_integer(int bytes, std::string_view what) {
  std::uint64_t value = 0;
  read(&value, bytes, what);
  return value;
}

}  // namespace treadle::detail::io
