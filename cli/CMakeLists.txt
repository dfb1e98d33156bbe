file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(treadle_cli ${sources})
set_target_properties(treadle_cli PROPERTIES
  OUTPUT_NAME treadle RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# For gpu/runtime/cache_contents.hpp, platform/ and the formatters in core/fail.hpp.
target_include_directories(treadle_cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(treadle_cli PRIVATE
  treadle_cases CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
if(WIN32)
  # Its manifest makes the arguments UTF-8. The library does not depend on that.
  enable_language(RC)
  target_sources(treadle_cli PRIVATE windows/treadle.rc)
endif()
# CLI11 is slow to optimise, and all that is timed is in the library.
target_compile_options(treadle_cli PRIVATE -O0)
