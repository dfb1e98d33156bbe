// What eager and compiled calls share: the chosen way to run one matmul or convolution.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/call.hpp"
#include "core/loops.hpp"

namespace treadle::detail::cpu::linear {

/// The inputs that stay the same from run to run.
using Constants = std::bitset<max_inputs>;

/// An input that is worth packing once, and the memory that it then takes.
struct Packing {
  std::size_t slot = 0;
  std::int64_t bytes = 0;
  /// With the input's address and type, this decides the packed bytes. Traces that agree on it
  /// share them.
  std::vector<std::int64_t> form;
};

/// It holds the addresses and the thread count of the moment when it was made, but neither has any
/// bearing on the packed form. Making one touches no tensor's memory.
class Routine {
 public:
  virtual ~Routine() = default;

  /// If there is one, `run` must be given what `pack` wrote, and does not read that input.
  virtual std::optional<Packing> packing() const { return std::nullopt; }
  virtual void pack(std::byte* /*memory*/) const {}
  virtual void run(const std::byte* packed) = 0;
};

// A routine refers to the call, which must outlive it.

/// Multiplies the call's first two inputs as `plan` says, and applies its epilogue.
std::unique_ptr<Routine> make_routine(const Call& call, const MatmulLoops& plan,
                                      Constants constants);
std::unique_ptr<Routine> make_routine(const Call& call, const Conv& primitive, Constants constants);

/// Runs a matmul with the kernels of its compute type, whatever else the CPU has.
void multiply_widened(const Call& call, const MatmulLoops& plan);

}  // namespace treadle::detail::cpu::linear
