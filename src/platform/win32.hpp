// The Windows API, for the files of this folder.
#pragma once

#if defined(_WIN32)

#define WIN32_LEAN_AND_MEAN
#if !defined(NOMINMAX)
#define NOMINMAX
#endif
#include <windows.h>

#include <string>
#include <string_view>

namespace treadle::detail {

/// Both put U+FFFD for what is not Unicode.
std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);

/// The text from a call that takes a buffer and its size, and gives the length that it wrote or the
/// size that it needs. Empty if the call fails.
template <class Call>
std::wstring text_from(const Call& call) {
  for (std::wstring text(MAX_PATH, L'\0');;) {
    const DWORD length = call(text.data(), static_cast<DWORD>(text.size()));
    const bool fits = length < text.size();
    text.resize(length);
    if (fits) return text;
  }
}

}  // namespace treadle::detail

#endif
