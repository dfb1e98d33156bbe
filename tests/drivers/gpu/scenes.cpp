#include "drivers/gpu/scenes.hpp"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__linux__)
#include <linux/capability.h>
#include <sys/syscall.h>
#endif

#include <array>
#include <csignal>
#include <iostream>
#include <treadle/treadle.hpp>

namespace td = treadle;

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS declares it nowhere

namespace {

std::string program;

/// Uses two kernels of the same signature, so that one in the other's place gives wrong values.
int compute() {
  const td::Tensor x = td::tensor(std::vector<float>{1, 2, 3, 4});
  const td::Tensor y = td::tensor(std::vector<float>{10, 20, 30, 40});
  const bool is_right = (x + y).to_vector<float>() == std::vector<float>{11, 22, 33, 44} &&
                        (x * y).to_vector<float>() == std::vector<float>{10, 40, 90, 160};
  std::cout << td::stats(x.device()).compiles << " compiles on " << x.device().name() << "\n";
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

/// A permutation times a matrix, called eagerly and compiled.
int multiply() {
  constexpr std::int64_t size = 40;
  std::vector<float> reverses(size * size);
  std::vector<float> values(size * size);
  std::vector<float> expected(size * size);
  for (std::int64_t i = 0; i < size * size; ++i) {
    reverses[i] = i / size + i % size == size - 1 ? 1 : 0;
    values[i] = expected[(size - 1 - i / size) * size + i % size] = static_cast<float>(i);
  }
  const td::Tensor left = td::tensor(reverses).reshape({size, size});
  const td::Tensor right = td::tensor(values).reshape({size, size});
  const auto product = [&](const td::Tensor& x) { return td::matmul(left, x); };
  const bool is_right = product(right).to_vector<float>() == expected &&
                        td::compile(product)(right).to_vector<float>() == expected;
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

/// Every write to a file fails after a few bytes.
int compute_on_a_full_disk() {
  const rlimit few_bytes{16, 16};
  if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &few_bytes) != 0) {
    return EXIT_FAILURE;
  }
  return compute();
}

/// Root too then heeds the permissions of files.
int compute_without_privileges() {
#if defined(__linux__)
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) return EXIT_FAILURE;
#endif
  return compute();
}

int list_devices() {
  for (const td::Device device : td::devices()) std::cout << "usable " << device << "\n";
  for (const td::UnusableDevice& device : td::unusable_devices()) {
    std::cout << "unusable " << to_string(device.kind) << " [" << device.name << "] "
              << device.reason << "\n";
  }
  return EXIT_SUCCESS;
}

}  // namespace

std::filesystem::path program_folder() { return std::filesystem::absolute(program).parent_path(); }

std::string why_absent(const std::string& api) {
  try {
    td::device(api);
    return "";
  } catch (const td::DeviceError& error) {
    const char* required = std::getenv("TREADLE_REQUIRE_DEVICES");
    if (required != nullptr && std::string(required).find(api) != std::string::npos) {
      ADD_FAILURE() << error.what();
    }
    return error.what();
  }
}

Scene::Scene(const std::string& name, const std::vector<std::string>& settings) {
  std::vector<std::string> words{"env"};
  words.insert(words.end(), settings.begin(), settings.end());
  words.insert(words.end(), {program, name});
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::runtime_error("no pipe for the scene " + name);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const int error = posix_spawnp(&process_, "env", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  output_ = ends[0];
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting " + name);
}

std::string Scene::finish() {
  std::string printed;
  for (char c = 0; read(output_, &c, 1) == 1;) printed += c;
  close(output_);
  int status = -1;
  waitpid(process_, &status, 0);
  EXPECT_EQ(status, 0) << "the child printed: " << printed;
  return printed;
}

int main(int argc, char** argv) {
  program = argv[0];
  const std::string scene = argc > 1 ? argv[1] : "";
  if (scene == "compute") return compute();
  if (scene == "compute-on-a-full-disk") return compute_on_a_full_disk();
  if (scene == "compute-without-privileges") return compute_without_privileges();
  if (scene == "multiply") return multiply();
  if (scene == "list-devices") return list_devices();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
