// A user's library, whose static object computes on several threads under the loader's lock.
#include <cstdlib>

#include "treadle/treadle.hpp"

namespace td = treadle;

namespace {

void multiply_on(int threads) {
  td::set_num_threads(threads);
  const td::Tensor x = td::ones({1024, 1024}, {.device = "cpu"});
  if (td::matmul(x, x)(0, 0).item() != 1024) std::abort();
}

struct Computes {
  Computes() { multiply_on(4); }
  ~Computes() { multiply_on(8); }
} computes;

}  // namespace
