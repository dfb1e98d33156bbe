# For `make demo` and `make test` on macOS, or on Linux with no root:
#   conda env create -f environment.yml; conda activate treadle
# On Linux, environment-linux.yml then adds OpenCL and Vulkan.
# The classify example also needs stb_image.h, in a folder on CMAKE_INCLUDE_PATH, and load_model
# needs the headers of protozero.
name: treadle
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake>=3.25
  - make
  - ninja
  - ccache
  - curl
  - python>=3.11
  - pip
  - fmt
  - libhwy
  - zlib
  - nlohmann_json
  - cli11
  - gtest
  - gmock
  - openmpi
