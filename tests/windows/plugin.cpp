// A user's DLL. Its objects are destroyed by FreeLibrary, or after Windows has stopped every other
// thread.
#include <cstdio>

#include "treadle/treadle.hpp"

namespace td = treadle;

namespace {

struct Leftovers {
  ~Leftovers() {
    // FreeLibrary holds the loader's lock, which a worker that still runs may need.
    if (is_unloaded) td::set_num_threads(1);
    std::printf("%.0f\n", td::sum(td::ones(1 << 20, {.device = "cpu"})).item());
    std::fflush(stdout);
  }
  bool is_unloaded = false;
  std::optional<td::Stream> stream;
  td::Tensor tensor;
} leftovers;

}  // namespace

/// It returns with the workers awake, and on a GPU with work queued.
extern "C" __declspec(dllexport) void start_work(bool will_unload) {
  leftovers.is_unloaded = will_unload;
  td::set_num_threads(4);
  td::sum(td::ones(1 << 20, {.device = "cpu"}));
  const td::StreamScope scope(leftovers.stream.emplace(td::default_device()));
  leftovers.tensor = td::ones(1 << 20);
  for (int i = 0; i < 50; ++i) leftovers.tensor += 1;
}
