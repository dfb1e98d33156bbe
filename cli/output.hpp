// Reports go to standard output, and progress to standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/fail.hpp"

namespace treadle::cli {

using Json = nlohmann::ordered_json;

/// One line, shown at once.
void print_line(std::string_view text);
/// A line on standard error, after the command's name.
void print_error(std::string_view text);
/// The report's fields, after the version.
void print_json(const Json& report);

/// "512 B", "1.5 MiB" and so on.
std::string size_text(std::int64_t bytes);
/// "1.50 s ", "2.25 ms" or "7.5 us".
std::string time_text(double seconds);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A line that is redrawn in place, and wiped at the end. Only a terminal gets it.
class ProgressBar {
 public:
  explicit ProgressBar(std::string title);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  /// `done` is from 0 to 1.
  void show(double done, std::string_view step) const;
  /// Call it before printing anything else.
  void wipe() const;

 private:
  std::string title_;
  /// 0 if nothing is to be drawn.
  std::size_t columns_;
};

}  // namespace treadle::cli
