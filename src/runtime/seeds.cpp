#include "runtime/seeds.hpp"

#include <atomic>
#include <random>

#include "core/expr.hpp"
#include "platform/platform.hpp"

namespace treadle::detail {
namespace {

std::atomic<std::uint64_t> next_draw = 0;
std::atomic<bool> is_seeded_by_user = false;

}  // namespace

std::uint64_t fresh_seed() {
  if (is_seeded_by_user) return random_bits(next_draw++, 0);
  static const std::uint64_t entropy = [] {
    std::random_device source;
    return std::uint64_t{source()} << 32 | source();
  }();
  // With the process in it, forked workers do not repeat each other.
  return random_bits(next_draw++, random_bits(process_id(), entropy));
}

void restart_seeds(std::uint64_t seed) {
  // Mixed, so that the sequences of neighbouring seeds lie far apart.
  next_draw = random_bits(0, seed);
  is_seeded_by_user = true;
}

}  // namespace treadle::detail
