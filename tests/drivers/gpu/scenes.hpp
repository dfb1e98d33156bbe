// Runs this program again as a child process, with settings of its own.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

/// The folder that holds this program.
std::filesystem::path program_folder();

/// Why there is no device of `api`; empty if there is one. A test fails here if
/// TREADLE_REQUIRE_DEVICES names the API.
std::string why_absent(const std::string& api);

/// A running child. The scenes are in scenes.cpp, and each setting is "NAME=value".
class Scene {
 public:
  Scene(const std::string& name, const std::vector<std::string>& settings);

  /// Waits, and gives what it printed. The test fails unless it ended with status 0.
  std::string finish();

 private:
  int process_ = 0;
  int output_ = -1;
};
