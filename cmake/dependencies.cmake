# Finds what no build can do without, and names all that is missing in one message. A driver that
# can be left out looks for its own headers.

# treadle_need(<variable that says it was found> <name> <Debian package> <conda-forge package>)
macro(treadle_need found name debian conda)
  if(NOT ${found})
    list(APPEND missing_names "${name}")
    list(APPEND missing_debian ${debian})
    list(APPEND missing_conda ${conda})
  endif()
endmacro()

# The same for a CMake package, unless an enclosing project has its target already.
macro(treadle_need_package package version target name debian conda)
  if(NOT TARGET ${target})
    find_package(${package} ${version} QUIET)
    treadle_need(${package}_FOUND "${name} ${version}" ${debian} ${conda})
  endif()
endmacro()

set(missing_names "")
set(missing_debian "")
set(missing_conda "")

find_package(Threads REQUIRED)
treadle_need_package(fmt 9 fmt::fmt fmt libfmt-dev fmt)
treadle_need_package(hwy 1.0.3 hwy::hwy Highway libhwy-dev libhwy)
treadle_need_package(nlohmann_json 3.11 nlohmann_json::nlohmann_json nlohmann-json
  nlohmann-json3-dev nlohmann_json)
treadle_need_package(ZLIB 1.2 ZLIB::ZLIB zlib zlib1g-dev zlib)
if(TREADLE_CLI)
  treadle_need_package(CLI11 2 CLI11::CLI11 CLI11 libcli11-dev cli11)
endif()
if(TREADLE_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  treadle_need(Python_FOUND "Python 3.11 with its headers" python3-dev python)
endif()

if(missing_names)
  list(JOIN missing_names ", " missing_names)
  list(JOIN missing_debian " " missing_debian)
  list(JOIN missing_conda " " missing_conda)
  message(FATAL_ERROR "Building Treadle needs these, or later versions: ${missing_names}.\n"
    "On Debian or Ubuntu:\n"
    "  sudo apt-get install ${missing_debian}\n"
    "and for OpenCL and Vulkan, which are left out otherwise:\n"
    "  sudo apt-get install opencl-c-headers libvulkan-dev glslang-dev spirv-tools\n"
    "and for load_model, likewise:\n"
    "  sudo apt-get install libprotozero-dev\n"
    "With conda, on Linux or macOS:\n"
    "  conda install -c conda-forge ${missing_conda}\n")
endif()
