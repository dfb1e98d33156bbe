// The subcommands of `treadle`. Each prints its report, as text or as JSON, and gives its status.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace treadle::cli {

enum class ExitStatus : std::uint8_t {
  success = 0,
  failure = 1,
  usage = 2,
  /// Nothing failed, but a device that was asked for was absent, or nothing ran on it.
  skipped = 3,
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Request {
  bool json = false;
  /// As typed. None means every usable device.
  std::vector<std::string> devices;
  /// Keeps the cases or rows whose names hold this text.
  std::string only;
  bool all = false;

  std::string model;
  /// Each is NAME=FILE, or a file of named tensors.
  std::vector<std::string> inputs;
  std::string output;
  /// Each is SYMBOL=COUNT.
  std::vector<std::string> sizes;
  bool layers = false;
};

ExitStatus list_devices(const Request& request);
ExitStatus check(const Request& request);
ExitStatus bench(const Request& request);
ExitStatus inspect(const Request& request);
ExitStatus run_model(const Request& request);
ExitStatus bench_model(const Request& request);
ExitStatus show_cache(const Request& request);
ExitStatus clear_cache(const Request& request);

}  // namespace treadle::cli
