// What a driver may offer for matrix products, beyond running the dialect.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "gpu/codegen/kernel_text.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::gpu {

/// Units that multiply small matrices of 16-bit floats, and sum in float32.
struct MatrixCores {
  /// Its sections complete gemm_cores.kernel.
  KernelFile file;
  /// Their helpers come before those of `file`, `register_tiles` and `tma`.
  std::span<const KernelFile> preludes{};
  /// The threads of a team, which multiply together.
  int lanes = 32;
  /// Rows, columns and depth of one step. Each divides 16.
  std::array<int, 3> step{16, 16, 16};
  bool has_float16 = true;
  bool has_bfloat16 = true;
  /// Four teams multiply 64 rows at once, straight from shared memory and in the background.
  bool works_in_background = false;
  /// If their kernels may declare more shared memory than the device's limit, this much.
  std::int64_t most_fixed_shared_bytes = 0;
  /// Whether the compiler heeds `KernelSource::resident_groups`.
  bool takes_register_limit = true;
  /// Roughly how many times as fast as plain float32 arithmetic they are.
  double speed = 1;
  /// Its macros complete flash.kernel.
  std::optional<KernelFile> register_tiles{};
  /// Whether they are known to hold each value in the lane where NVIDIA's `mma` does.
  bool is_mma = false;
  /// Its functions copy through a `TensorMap`, and wait for those copies.
  std::optional<KernelFile> tma{};
};

/// Null unless the call is a Conv or a ConvTranspose.
inline const Conv* convolution_in(const Call& call) {
  const auto* transposed = std::get_if<ConvTranspose>(&call.primitive);
  return transposed != nullptr ? &transposed->conv : std::get_if<Conv>(&call.primitive);
}

/// Of a matrix product or a convolution.
inline Precision precision_of(const Call& call) {
  if (const auto* matmul = std::get_if<QuantizedMatmul>(&call.primitive)) return matmul->precision;
  const Conv* conv = convolution_in(call);
  return conv != nullptr ? conv->precision : std::get<Matmul>(call.primitive).precision;
}

/// A vendor library's way to compute one Matmul or Conv, for any operands with that call's layouts.
class LibraryRoutine {
 public:
  virtual ~LibraryRoutine() = default;

  /// The addresses of the two inputs, the output and the workspace, each a multiple of 16.
  virtual void run(Queue& queue, const std::array<std::uintptr_t, 4>& addresses) = 0;

  std::string_view library;
  std::int64_t workspace_bytes = 0;
};

}  // namespace treadle::detail::gpu
