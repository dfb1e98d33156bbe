#pragma once

#include <cstdint>

#include "treadle/tensor.hpp"

namespace treadle::distributed {

enum class Reduction : std::uint8_t { sum, max, min };

/// Moves row-major tensors that are not empty, and that nothing else is using.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual const char* name() const = 0;
  /// Where its tensors must be.
  virtual Device device() const = 0;
  /// The type is float32, float64, int32 or int64.
  virtual void all_reduce(const Tensor& values, Reduction reduction) = 0;
  virtual void broadcast(const Tensor& values, int root) = 0;
  virtual void all_gather(const Tensor& own, const Tensor& all) = 0;
};

inline std::size_t bytes_of(const Tensor& x) {
  return static_cast<std::size_t>(x.size()) * itemsize(x.dtype());
}

}  // namespace treadle::distributed
