#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <treadle/treadle.hpp>
#include <vector>

inline const std::vector<std::string> all_formats{"x.npy", "x.npz", "x.safetensors"};

inline void save_one(const std::filesystem::path& path, const treadle::Tensor& x) {
  path.extension() == ".npy" ? treadle::save(path, x) : treadle::save_all(path, {{"x", x}});
}

inline treadle::Tensor load_one(const std::filesystem::path& path, treadle::Device device = "cpu") {
  return path.extension() == ".npy" ? treadle::load(path, device)
                                    : treadle::load_all(path, device).at("x");
}

/// Gives each test an empty folder.
class Files : public testing::Test {
 protected:
  void SetUp() override {
    folder = std::filesystem::temp_directory_path() /
             ("treadle-files-" + std::to_string(std::random_device()()));
    ASSERT_TRUE(std::filesystem::create_directory(folder));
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
          message.find(folder.filename().string()) != std::string::npos) {
        return testing::AssertionSuccess();
      }
      return testing::AssertionFailure()
             << "expected '" << cause << "' and the path in: " << message;
    }
    return testing::AssertionFailure() << "nothing was thrown; expected '" << cause << "'";
  }

  std::filesystem::path folder;
};
