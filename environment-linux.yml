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
  # Software devices, so that the GPU code is tested with no GPU.
  - mesa-lavapipe
  - ocl-icd
  - pocl-cpu
