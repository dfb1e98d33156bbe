// A built kernel, and its launches.
#pragma once

#include <mutex>
#include <optional>

#include "drivers/opencl/queue.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::opencl {

inline cl_mem buffer_of(Memory memory) { return static_cast<cl_mem>(memory.handle); }

/// Built, or null if the driver does not take the binary.
Owned<cl_program> program_from(const std::string& binary, cl_context context, cl_device_id device,
                               const std::string& options);

class Kernel final : public gpu::Program {
 public:
  Kernel(const gpu::KernelSource& source, const Description& device, Owned<cl_program> program,
         Owned<cl_kernel> kernel);

  void enqueue(CommandQueue& queue, const gpu::LaunchSize& size,
               std::span<const gpu::Argument> arguments);

 private:
  /// A scalar, a buffer, or a buffer with its offset.
  struct Slot {
    bool is_buffer = false;
    /// Of the scalar or the offset.
    int bytes = 0;
    /// What the kernel object holds from the last launch.
    std::optional<std::uint64_t> value{};
  };

  Owned<cl_program> program_;
  Owned<cl_kernel> kernel_;
  std::array<std::size_t, 3> group_{};
  /// Whether a last parameter points to local memory.
  bool takes_shared_bytes_ = false;
  std::mutex mutex_;
  std::vector<Slot> slots_;
};

}  // namespace treadle::detail::opencl
