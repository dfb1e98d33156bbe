#include "runtime/seeds.hpp"

#include <atomic>
#include <random>

#include "core/expr.hpp"
#include "platform/platform.hpp"

namespace treadle::detail {

std::uint64_t fresh_seed() {
  static const std::uint64_t entropy = [] {
    std::random_device source;
    return std::uint64_t{source()} << 32 | source();
  }();
  static std::atomic<std::uint64_t> calls = 0;
  // With the process in it, forked workers do not repeat each other.
  return random_bits(calls++, random_bits(process_id(), entropy));
}

}  // namespace treadle::detail
