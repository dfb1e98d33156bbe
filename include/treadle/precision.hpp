// How exactly float32 matmul and convolution must be computed.
#pragma once

#include <cstdint>

#include "treadle/detail/export.hpp"

namespace treadle {

/// An error bound, which the library may meet by any method.
enum class Precision : std::uint8_t {
  /// By norm: a matmul stays within twice the error of a plain float32 loop, and a convolution
  /// within 1e-5.
  full,
  /// The operands may be rounded to 11 significant bits first, where that is faster.
  tf32,
};

/// While it lives, this thread's calls that name no precision take this one.
class TREADLE_API PrecisionScope {
 public:
  explicit PrecisionScope(Precision precision);
  ~PrecisionScope();
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;

 private:
  Precision previous_;
};

}  // namespace treadle
