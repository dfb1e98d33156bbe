#include "gpu/codegen/renaming.hpp"

namespace treadle::detail::gpu {

void collect_macros(std::string_view text, Words& words) {
  constexpr std::string_view directive = "#define ";
  for (std::size_t at = 0; (at = text.find(directive)) != std::string_view::npos;) {
    text.remove_prefix(at + directive.size());
    words.emplace(take_token(text));
  }
}

void collect_functions(std::string_view helpers, Words& words) {
  int depth = 0;
  bool is_directive = false;
  for (std::string_view last = "\n"; !helpers.empty();) {
    const std::string_view token = take_token(helpers);
    if (token == "#" || (token == "\n" && last != "\\")) is_directive = token == "#";
    if (!is_directive) {
      if (token == "(" && depth == 0) words.emplace(last);
      depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    }
    last = token;
  }
}

std::string with_suffix(std::string_view text, const Words& words, std::string_view suffix) {
  std::string renamed;
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    renamed += token;
    if (words.contains(token)) renamed += suffix;
  }
  return renamed;
}

}  // namespace treadle::detail::gpu
