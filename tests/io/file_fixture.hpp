#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <treadle/treadle.hpp>

/// Gives each test an empty folder.
class Files : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "treadle-files-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  static std::string contents(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder), {}); }

  /// Whether `action` throws an ErrorType that names the cause and a path in the folder.
  template <class ErrorType, class Action>
  testing::AssertionResult refuses(const std::string& cause, Action action) const {
    try {
      action();
    } catch (const ErrorType& error) {
      const std::string message = error.what();
      if (message.find(cause) != std::string::npos &&
          message.find(folder.string()) != std::string::npos) {
        return testing::AssertionSuccess();
      }
      return testing::AssertionFailure()
             << "expected '" << cause << "' and the path in: " << message;
    }
    return testing::AssertionFailure() << "nothing was thrown; expected '" << cause << "'";
  }

  std::filesystem::path folder;
};
