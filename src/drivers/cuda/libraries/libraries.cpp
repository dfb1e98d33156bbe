#include "drivers/cuda/libraries/libraries.hpp"

#include "drivers/cuda/context.hpp"
#include "treadle/error.hpp"

namespace treadle::detail::cuda {

std::vector<std::string> toolkit_paths(const std::vector<std::string>& files) {
  std::vector<std::string> folders{""};
  if (!on_windows) {
    folders.push_back(setting("CUDA_HOME").value_or("/usr/local/cuda") + "/lib64/");
  } else if (const auto toolkit = setting("CUDA_PATH")) {
    // CUDA 13 has the first, and CUDA 12 the second.
    folders.insert(folders.end(), {*toolkit + "/bin/x64/", *toolkit + "/bin/"});
  }
  std::vector<std::string> paths;
  for (const std::string& file : files) {
    for (const std::string& folder : folders) paths.push_back(folder + file);
  }
  return paths;
}

std::unique_ptr<gpu::LibraryRoutine> VendorLibraries::find_routine(const Call& call, Handle context,
                                                                   int newest_toolkit) {
  const std::scoped_lock lock(mutex_);
  const ContextScope scope(context);
  auto& library = call.is<Matmul>() ? cublas_ : cudnn_;
  try {
    if (!library) {
      library = nullptr;
      library = call.is<Matmul>() ? open_cublas(context, newest_toolkit) : open_cudnn(context);
    }
    return *library ? (*library)->find_routine(call) : nullptr;
  } catch (const DeviceError&) {
    return nullptr;  // the own kernels do everything
  }
}

}  // namespace treadle::detail::cuda
