# The case list and its reference, which the command ships and the tests run too.
add_library(treadle_reference STATIC EXCLUDE_FROM_ALL
  reference/array.cpp reference/elementwise.cpp reference/axes.cpp reference/network.cpp)
target_include_directories(treadle_reference PUBLIC .)
target_link_libraries(treadle_reference PUBLIC treadle)
# The plain float32 loop that bounds matmul's error must round each product.
target_compile_options(treadle_reference PRIVATE -O1 -ffp-contract=off)

file(GLOB sources CONFIGURE_DEPENDS cases/*.cpp)
add_library(treadle_cases STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(treadle_cases PUBLIC treadle_reference)
# The lists take far longer to optimise than to run.
target_compile_options(treadle_cases PRIVATE -O0)
set_source_files_properties(cases/inputs.cpp cases/compare.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(NOT TREADLE_CLI)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(treadle_cli ${sources})
set_target_properties(treadle_cli PROPERTIES
  OUTPUT_NAME treadle RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# For gpu/cache_contents.hpp, and the formatters in core/fail.hpp.
target_include_directories(treadle_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(treadle_cli PRIVATE
  treadle_cases CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
# CLI11 is slow to optimise, and all that is timed is in the library.
target_compile_options(treadle_cli PRIVATE -O0)
