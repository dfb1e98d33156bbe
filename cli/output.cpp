#include "output.hpp"

#include <algorithm>
#include <cstdio>

#include "platform/terminal.hpp"
#include "treadle/version.hpp"

namespace treadle::cli {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

}  // namespace

void print_line(std::string_view text) { detail::write_text(stdout, fmt::format("{}\n", text)); }

void print_error(std::string_view text) {
  detail::write_text(stderr, fmt::format("treadle: {}\n", text));
}

void print_json(const Json& report) {
  Json whole{{"version", version()}};
  whole.update(report);
  // A path or a driver's message need not be UTF-8.
  print_line(whole.dump(2, ' ', false, Json::error_handler_t::replace));
}

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGTPE";
  for (; size >= 1024; size /= 1024) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", size, prefixes.front());
}

std::string time_text(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s ", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.2f} ms", seconds * 1e3)
                         : fmt::format("{:.1f} us", seconds * 1e6);
}

ProgressBar::ProgressBar(std::string title)
    : title_(std::move(title)), columns_(detail::terminal_columns()) {}

void ProgressBar::show(double done, std::string_view step) const {
  if (columns_ == 0) return;
  constexpr int width = 20;
  const int percent = static_cast<int>(100 * std::clamp(done, 0.0, 1.0));
  const std::string line = fmt::format(
      "{} [{:{}}] {:3}% {}", title_, std::string(percent * width / 100, '#'), width, percent, step);
  // A line that wraps could not be wiped.
  detail::write_text(stderr, wipe_line + line.substr(0, columns_ - 1));
}

void ProgressBar::wipe() const {
  if (columns_ > 0) detail::write_text(stderr, wipe_line);
}

}  // namespace treadle::cli
