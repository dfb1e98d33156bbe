# Everything for `make test` with no root: conda env create -f environment.yml; conda activate treadle
# The classify example also needs stb_image.h, in a folder on CMAKE_INCLUDE_PATH.
name: treadle
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake>=3.25
  - make
  - ninja
  - curl
  - python>=3.11
  - pip
  - fmt
  - libhwy
  - libzip
  - nlohmann_json
  - glslang
  - spirv-tools
  - libvulkan-headers
  - libvulkan-loader
  - opencl-headers
  - cli11
  - gtest
  - gmock
  - openmpi
  # Software devices, so that the GPU code is tested with no GPU. Leave them out on macOS.
  - mesa-lavapipe
  - ocl-icd
  - pocl-cpu
