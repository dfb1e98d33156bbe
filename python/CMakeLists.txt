execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3.1 CONFIG QUIET HINTS ${nanobind_hint})
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python module needs nanobind 3.1 or later: "
                      "${Python_EXECUTABLE} -m pip install --upgrade nanobind")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(treadle_python NB_DOMAIN treadle NB_SUPPRESS_WARNINGS ${sources})
# Our rules for warnings are not for nanobind's own source.
target_compile_options(nanobind-static PRIVATE -w)
target_include_directories(treadle_python PRIVATE src)
target_link_libraries(treadle_python PRIVATE treadle::treadle)
# nanobind builds for size, but every small call passes through these.
set_source_files_properties(src/arguments.cpp src/operations/array_operations.cpp src/compile/guards.cpp
                            src/hints.cpp src/operations/operation_table.cpp src/operations/operators.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

# <build>/python is an importable package, and stays one when the build folder is moved.
set(package ${CMAKE_CURRENT_BINARY_DIR}/treadle)
set_target_properties(treadle_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  BUILD_RPATH_USE_ORIGIN ON)
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/treadle treadle/_*.py)
list(REMOVE_ITEM names __main__.py)
foreach(name ${names} __init__.pyi py.typed)
  configure_file(treadle/${name} ${package}/${name} COPYONLY)
endforeach()

if(NOT SKBUILD)
  # The one part of the benchmarks that is not in Python.
  add_executable(bench_small_add ${PROJECT_SOURCE_DIR}/bench/workloads/small_add.cpp)
  target_link_libraries(bench_small_add PRIVATE treadle::treadle)
  set_target_properties(bench_small_add PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

if(TARGET treadle_mpi)
  add_subdirectory(distributed)
endif()
