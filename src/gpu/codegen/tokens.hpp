// Reading a kernel's text, for those who rewrite it.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

namespace treadle::detail::gpu {

using Words = std::set<std::string, std::less<>>;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// Takes a word, a number, a comment or else one character off the front of `text`.
inline std::string_view take_token(std::string_view& text) {
  std::size_t size = 1;
  if (text.starts_with("//")) {
    size = text.find('\n');
  } else if (text.starts_with("/*")) {
    size = std::min(text.find("*/", 2), text.size()) + 2;
  } else if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
    const bool is_decimal = !text.starts_with("0x") && !text.starts_with("0X");
    for (; size < text.size(); ++size) {
      const char c = text[size];
      const bool after_e = is_decimal && (text[size - 1] == 'e' || text[size - 1] == 'E');
      if (!is_word_character(c) && c != '.' && !(after_e && (c == '+' || c == '-'))) break;
    }
  } else if (is_word_character(text[0])) {
    while (size < text.size() && is_word_character(text[size])) ++size;
  }
  const std::string_view token = text.substr(0, size);
  text.remove_prefix(token.size());
  return token;
}

inline bool is_word(std::string_view token) {
  return is_word_character(token[0]) && !is_digit(token[0]);
}

/// C reads such a literal as a double, and GLSL as a float.
inline bool is_bare_fraction(std::string_view token) {
  return token.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
         token.find_first_of(".eE") != std::string_view::npos && !is_word(token) && token != ".";
}

}  // namespace treadle::detail::gpu
