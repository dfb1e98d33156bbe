# OpenCL and Vulkan, on top of environment.yml: conda env update -f environment-linux.yml
name: treadle
channels:
  - conda-forge
dependencies:
  - glslang
  - spirv-tools
  - libvulkan-headers
  - libvulkan-loader
  - opencl-headers
  # A software device, so that the GPU code is tested with no GPU. OpenCL's loader and drivers are
  # the system's, since conda-forge's PoCL needs an older spirv-tools than lavapipe does.
  - mesa-lavapipe
