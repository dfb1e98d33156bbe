// Exit, fork, the locale and the settings, each in a process that runs a scene from child.cpp.
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

std::string shell_word(const std::string& text) {
#if defined(_WIN32)
  return '"' + text + '"';
#else
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
#endif
}

/// The two programs are built into one folder, which may since have been copied elsewhere.
std::filesystem::path program_folder() {
  return std::filesystem::absolute(testing::internal::GetArgvs().at(0)).parent_path();
}

/// What the scene prints. It must end with status 0.
std::string play(const std::string& scene, Device device,
                 const std::vector<std::string>& assignments = {}) {
  std::string command =
      shell_word((program_folder() / "treadle_test_child").string()) + " " + scene;
  command += " TREADLE_DEVICE=" + to_string(device);
  for (const std::string& assignment : assignments) command += " " + shell_word(assignment);
#if defined(_WIN32)
  command = shell_word(command);  // cmd.exe takes off the outermost quotes
#endif
  FILE* pipe = popen(command.c_str(), "r");  // NOLINT(cert-env33-c): the words are our own
  if (pipe == nullptr) return "could not start " + command;
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0) << command << " printed: " << output;
  return output;
}

DEVICE_TEST(Processes, ExitWithAGlobalTensorAndWorkQueued) {
  const std::string expected = device.kind() == DeviceKind::cpu ? "524288" : "";
  for (int run = 0; run < 5; ++run) EXPECT_EQ(play("exit", device), expected);
}

#if !defined(_WIN32)
DEVICE_TEST(Processes, ForkKeepsTheCpuAndRefusesAGpu) {
  const bool is_cpu = device.kind() == DeviceKind::cpu;
  expect_mentions(
      play("fork", device),
      {"child cpu 300\n", is_cpu ? "child device 300\n" : "forked", "status 0, parent 300"});
}
#endif

DEVICE_TEST(Processes, ADecimalCommaLocaleChangesNothing) {
  // An empty cache makes it compile its kernels.
  const std::filesystem::path cache =
      std::filesystem::temp_directory_path() / ("treadle-locale-" + std::to_string(getpid()));
  std::vector<std::string> assignments{"TREADLE_CACHE_DIR=" + cache.string()};
  const std::filesystem::path locales = program_folder() / "locales";
  if (std::filesystem::exists(locales / "de_DE"))
    assignments.push_back("LOCPATH=" + locales.string());
  EXPECT_EQ(play("locale", device, assignments),
            "13995 tensor([1234.5], dtype=float32, device=" + to_string(device) + ")");
  std::filesystem::remove_all(cache);
}

DEVICE_TEST(Processes, StrictModeRefusesOnlyMixedDevices) {
  const std::string output = play("mix", device, {"TREADLE_STRICT=1"});
  if (device.kind() == DeviceKind::cpu) {
    EXPECT_EQ(output, "tensor([2], dtype=float32, device=cpu)");
  } else {
    expect_mentions(output, {"error: add: ", "TREADLE_STRICT", to_string(device), "cpu"});
  }
}

CPU_TEST(Processes, SettingsAreReadAndChecked) {
  EXPECT_EQ(play("threads", device, {"TREADLE_NUM_THREADS=5"}), "5");
  expect_mentions(play("threads", device, {"TREADLE_NUM_THREADS=many"}), {"error: ", "many"});
  expect_mentions(play("mix", device, {"TREADLE_DEVICE=abacus"}), {"error: ", "abacus"});
  expect_mentions(play("mix", device, {"TREADLE_CPU_ISA=mmx"}), {"error: ", "mmx"});
}

}  // namespace
}  // namespace treadle::suite
