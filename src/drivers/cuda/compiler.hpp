// Turns kernels into CUDA machine code with NVRTC, which needs no GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gpu/driver.hpp"

namespace treadle::detail::cuda {

std::string translate(const gpu::KernelSource& source);

class Compiler {
 public:
  /// For a GPU of `architecture` (90 for sm_90), under a driver for CUDA `driver_major`. It loads
  /// NVRTC, and throws a DeviceError if there is none that fits.
  Compiler(int architecture, int driver_major);

  const std::string& identity() const { return identity_; }
  /// The newest major version of CUDA whose libraries may serve this GPU.
  int newest_toolkit() const { return newest_toolkit_; }
  bool has_hopper_instructions() const { return has_hopper_instructions_; }
  /// Whether kernels in the dialect wait for those before them, and so may be started early.
  bool makes_kernels_wait() const { return makes_kernels_wait_; }
  /// A cubin, or PTX for a GPU that is newer than the compiler.
  std::string compile(const std::string& name, const std::string& text) const;

 private:
  struct Library;
  /// Loads the newest NVRTC that still knows GPUs of this age.
  void choose_library(int architecture);

  std::shared_ptr<const Library> nvrtc_;
  int newest_toolkit_;
  bool emits_cubin_ = true;
  bool has_hopper_instructions_ = false;
  bool makes_kernels_wait_ = false;
  std::vector<std::string> options_;
  std::string identity_;
};

}  // namespace treadle::detail::cuda
