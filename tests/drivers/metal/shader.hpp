// Compiles Metal source as C++, and runs its kernels on the calling thread.
#pragma once

#include <optional>
#include <vector>

#include "drivers/metal/runtime.hpp"

namespace metal_double {

inline constexpr Unsigned buffer_slots = 31;

struct Shader {
  std::string name;
  /// The slots that it declares.
  std::vector<Unsigned> buffers{};
  bool takes_shared = false;
  /// The fixed shared arrays of all the source's kernels.
  char* fixed_shared = nullptr;
  Unsigned fixed_shared_bytes = 0;
  void* entry = nullptr;

  void run(Size grid, Size group, void* const* bound, Unsigned shared_bytes) const;
};

/// The source's kernels, or else nothing, with the compiler's messages in `log`.
std::optional<std::vector<Shader>> compile(const std::string& source, std::string& log);

}  // namespace metal_double
