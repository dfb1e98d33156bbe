#include "platform/terminal.hpp"

#if defined(_WIN32)
#include <io.h>

#include "platform/win32.hpp"
#else
#include <sys/ioctl.h>
#include <unistd.h>

#include "platform/platform.hpp"
#endif

namespace treadle::detail {

std::size_t terminal_columns() {
#if defined(_WIN32)
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  const bool takes_escapes = GetConsoleMode(console, &mode) &&
                             SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  return takes_escapes && GetConsoleScreenBufferInfo(console, &screen) ? screen.dwSize.X : 0;
#else
  if (isatty(STDERR_FILENO) == 0 || setting("TERM") == "dumb") return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
#endif
}

void write_text(std::FILE* stream, std::string_view text) {
#if defined(_WIN32)
  const std::wstring wide = to_utf16(text);
  DWORD written = 0;
  // This fails on anything but a console.
  if (WriteConsoleW(reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))), wide.data(),
                    static_cast<DWORD>(wide.size()), &written, nullptr)) {
    return;
  }
#endif
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

}  // namespace treadle::detail
