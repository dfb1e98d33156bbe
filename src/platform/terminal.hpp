// The terminal, for the `treadle` command.
#pragma once

#include <cstddef>
#include <cstdio>
#include <string_view>

#include "treadle/detail/export.hpp"

namespace treadle::detail {

/// The width of the terminal on standard error, or 0 unless it is one that takes escape sequences.
TREADLE_API std::size_t terminal_columns();

/// Writes UTF-8 at once, so that a console shows it whatever its code page. A failure sets the
/// stream's error flag.
TREADLE_API void write_text(std::FILE* stream, std::string_view text);

}  // namespace treadle::detail
