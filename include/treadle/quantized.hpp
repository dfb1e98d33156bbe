// Weights of 4 to 8 bits. See docs/guide/quantized.md.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "treadle/network.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

namespace detail {
struct QuantizedParts;
}

/// Small integer codes, with a scale for each group of them along the last axis. It never changes,
/// and its copies share their memory.
class TREADLE_API Quantized {
 public:
  explicit Quantized(detail::QuantizedParts parts);
  // It has no moves, which would leave one empty.
  Quantized(const Quantized&) = default;
  Quantized& operator=(const Quantized&) = default;

  const Shape& shape() const;
  /// GGUF's name for it, such as "Q4_K", or else its bits and group size, as in "int4_g32".
  const std::string& format() const;
  /// The memory that it takes, scales included.
  std::int64_t nbytes() const;
  Device device() const;
  /// Itself if it is there already.
  Quantized to(Device device) const;

  const detail::QuantizedParts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const detail::QuantizedParts> parts_;
};

struct QuantizeOptions {
  /// 4 or 8.
  std::int64_t bits = 4;
  /// How many neighbours along the last axis share a scale: a power of two, at least 16.
  std::int64_t group_size = 32;
};

/// Rounds each float to the nearest of its group's evenly spaced levels. No gradient flows back.
TREADLE_API Quantized quantize(const Tensor& weight, const QuantizeOptions& options = {});

struct DequantizeOptions {
  DType dtype = float32;
  Tensor out{};
};

TREADLE_API Tensor dequantize(const Quantized& weight, const DequantizeOptions& options = {});

/// `x @ weight.T + bias`, for `x` in float32, float16 or bfloat16.
TREADLE_API Tensor linear(const Tensor& x, const Quantized& weight, const Tensor& bias,
                          const MatmulOptions& options = {});
inline Tensor linear(const Tensor& x, const Quantized& weight, const MatmulOptions& options = {}) {
  return linear(x, weight, Tensor(), options);
}

/// The rows of `weight` at `indices`, in float32. A negative index is out of range.
TREADLE_API Tensor embedding(const Tensor& indices, const Quantized& weight,
                             const OutOptions& options = {});

}  // namespace treadle
