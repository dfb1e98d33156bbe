// Gives a kernel's text names of its own, so that several kernels can be parts of one.
#pragma once

#include <string>
#include <string_view>

#include "gpu/codegen/tokens.hpp"

namespace treadle::detail::gpu {

/// Adds the macros that `text` defines.
void collect_macros(std::string_view text, Words& words);
/// Adds the functions that a kernel's helpers define.
void collect_functions(std::string_view helpers, Words& words);

/// `text`, with `suffix` after each of the `words`.
std::string with_suffix(std::string_view text, const Words& words, std::string_view suffix);

}  // namespace treadle::detail::gpu
