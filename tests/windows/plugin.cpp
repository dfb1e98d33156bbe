// A user's DLL. Its objects are destroyed by FreeLibrary, or after Windows has stopped every other
// thread.
#include <cstdio>

#include "treadle/treadle.hpp"

namespace td = treadle;

namespace {

struct Leftovers {
  ~Leftovers() {
    // Under the loader's lock, some workers get their first task, and others cannot start.
    td::set_num_threads(12);
    const td::Tensor x = td::ones({1024, 1024}, {.device = "cpu"});
    std::printf("%.0f\n", td::sum(td::matmul(x, x)(0)).item());
    std::fflush(stdout);
  }
  std::optional<td::Stream> stream;
  td::Tensor tensor;
} leftovers;

}  // namespace

/// It returns with the workers awake, and on a GPU with work queued.
extern "C" __declspec(dllexport) void start_work() {
  td::set_num_threads(8);
  td::sum(td::ones(1 << 20, {.device = "cpu"}));
  const td::StreamScope scope(leftovers.stream.emplace(td::default_device()));
  leftovers.tensor = td::ones(1 << 20);
  for (int i = 0; i < 50; ++i) leftovers.tensor += 1;
}
