// Prints the seconds that an add of 64 elements takes from C++: a median over batches of calls.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"

int main() {
  namespace td = treadle;
  using Clock = std::chrono::steady_clock;
  constexpr int calls = 10000;
  // The C library skips its locks until a process has had a second thread, as most have.
  td::ones({1 << 20}, {.device = "cpu"});
  const td::Tensor a = td::randn({64}, {.device = "cpu"});
  const td::Tensor b = td::randn({64}, {.device = "cpu"});
  std::array<double, 31> seconds{};
  for (double& each : seconds) {
    const auto start = Clock::now();
    for (int call = 0; call < calls; ++call) td::add(a, b);
    each = std::chrono::duration<double>(Clock::now() - start).count() / calls;
  }
  std::ranges::sort(seconds);
  std::printf("%g\n", seconds[seconds.size() / 2]);
}
