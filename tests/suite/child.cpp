// Scenes that need a process of their own. The first argument names one, and the others are
// NAME=VALUE for the environment. Each prints what it saw.
#if !defined(_WIN32)
#include <sys/wait.h>
#endif
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <iostream>
#include <locale>

#include "treadle/treadle.hpp"

namespace td = treadle;

namespace {

td::Tensor global_tensor;

/// It is made before any device, so it is destroyed after whatever the library registers for exit.
struct ReadsAtExit {
  ~ReadsAtExit() {
    if (tensor.defined() && tensor.device().kind() == td::DeviceKind::cpu) {
      std::cout << td::sum(tensor).item();
    }
  }
  td::Tensor tensor;
} reads_at_exit;

void leave_with_work_queued() {
  global_tensor = td::ones(td::default_device().is_software() ? 1 << 16 : 1 << 20);
  reads_at_exit.tensor = td::ones(1 << 19);
  for (int i = 0; i < 50; ++i) global_tensor += 1;
}

#if !defined(_WIN32)
double matmul_element(td::Device device) {
  const td::Tensor x = td::ones({300, 300}, {.device = device});
  return td::matmul(x, x)(299, 299).item();
}

void compute_across_fork() {
  td::set_num_threads(3);
  const td::Device device = td::default_device();
  matmul_element("cpu");
  td::Tensor inherited = td::ones(5);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::cout << "child cpu " << matmul_element("cpu") << "\n";
    try {
      const double element = matmul_element(device);
      std::cout << "child device " << element << "\n";
    } catch (const td::DeviceError& error) {
      std::cout << error.what() << "\n";
    }
    inherited = td::Tensor();
    std::cout.flush();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  std::cout << "status " << status << ", parent " << matmul_element(device);
}
#endif

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  // No finer than real locales group: PoCL formats its own options, such as 120, with this.
  std::string do_grouping() const override { return "\3"; }
};

void compute_with_decimal_comma() {
  std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  // C's own formatting changes only where there is such a locale, which LOCPATH must then have.
  if (std::setlocale(LC_ALL, "de_DE") == nullptr && std::getenv("LOCPATH") != nullptr) {
    std::cout << "the locale did not load ";
  }
  const double value = td::gelu(td::full(1, 1.5), {"tanh"}).item();
  std::cout << static_cast<int>(value * 1e4) << " " << td::full(1, 1234.5);
}

void mix_devices() { std::cout << td::ones(1) + td::ones(1, {.device = "cpu"}); }

}  // namespace

int main(int argc, char** argv) {
  const std::string scene = argc > 1 ? argv[1] : "";
  for (int i = 2; i < argc; ++i) putenv(argv[i]);
  try {
    if (scene == "exit") leave_with_work_queued();
#if !defined(_WIN32)
    if (scene == "fork") compute_across_fork();
#endif
    if (scene == "locale") compute_with_decimal_comma();
    if (scene == "mix") mix_devices();
    if (scene == "threads") std::cout << td::num_threads();
  } catch (const td::Error& error) {
    std::cout << "error: " << error.what();
  }
}
