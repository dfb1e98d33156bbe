// cuBLASLt and cuDNN, which are used if they can be loaded.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "drivers/cuda/api.hpp"
#include "gpu/accelerators.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cuda {

/// One device's instance of a library. Its context is current in every call but a routine's.
class VendorLibrary {
 public:
  virtual ~VendorLibrary() = default;
  /// Null unless it can do the call repeatably, and within the call's precision.
  virtual std::unique_ptr<gpu::LibraryRoutine> find_routine(const Call& call) = 0;
};

/// Each throws a DeviceError if the library is missing or does not start.
std::unique_ptr<VendorLibrary> open_cublas(Handle context, int newest_toolkit);
std::unique_ptr<VendorLibrary> open_cudnn(Handle context);

/// The places to try for a library's `files`: the loader's own path, then the CUDA toolkit.
std::vector<std::string> toolkit_paths(const std::vector<std::string>& files);

/// Opens each library when a call first wants it.
class VendorLibraries {
 public:
  std::unique_ptr<gpu::LibraryRoutine> find_routine(const Call& call, Handle context,
                                                    int newest_toolkit);

 private:
  std::mutex mutex_;
  /// Null once it has failed to open.
  std::optional<std::unique_ptr<VendorLibrary>> cublas_;
  std::optional<std::unique_ptr<VendorLibrary>> cudnn_;
};

}  // namespace treadle::detail::cuda
