// A loaded kernel, and its launches as the driver takes them.
#pragma once

#include "drivers/cuda/api.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::cuda {

/// A kernel's arguments as the driver takes them.
class Parameters {
 public:
  /// The context must be current.
  explicit Parameters(std::span<const gpu::Argument> arguments);
  void** pointers() { return pointers_.data(); }

 private:
  /// A kernel has at most 4 KiB of parameters.
  static constexpr std::size_t most = 1024;

  FixedVector<std::uint64_t, most> values_;
  FixedVector<EncodedMap, 8> maps_;
  FixedVector<void*, most> pointers_;
};

class CudaProgram final : public gpu::Program {
 public:
  /// Loads `binary` into the current context.
  CudaProgram(const gpu::KernelSource& source, const std::string& binary,
              std::int64_t most_shared_bytes);

  KernelNode node(const gpu::LaunchSize& size, Parameters& parameters) const {
    const auto groups = [&](int axis) { return static_cast<unsigned>(size.groups[axis]); };
    return {function_,
            {groups(0), groups(1), groups(2)},
            group_,
            static_cast<unsigned>(size.shared_bytes),
            parameters.pointers(),
            nullptr};
  }

  /// Whether it may start before the kernel ahead of it has ended, as it waits for that itself.
  bool starts_early = false;

 private:
  int attribute(FunctionAttribute which) const;

  Handle function_ = nullptr;
  std::array<unsigned, 3> group_{};
};

}  // namespace treadle::detail::cuda
