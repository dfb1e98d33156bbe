# A target of its own, since tests of private parts have no use for it.
add_library(treadle_onnx OBJECT)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_link_libraries(treadle_onnx PRIVATE treadle_objects)
# These only call the operations, and are slow to optimise further.
target_compile_options(treadle_onnx PRIVATE $<$<CONFIG:Release>:-O1>)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(PROTOZERO_INCLUDE_DIR)
  target_include_directories(treadle_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  list(FILTER sources EXCLUDE REGEX "/no_reader.cpp$")
else()
  message(NOTICE "load_model is left out: it needs protozero (Debian's libprotozero-dev)")
  list(FILTER sources EXCLUDE REGEX "/reader.cpp$")
endif()
target_sources(treadle_onnx PRIVATE ${sources})

# The operators see few private headers, so as a unit of their own they are seldom compiled again.
set_target_properties(treadle_onnx PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP interpreter)
list(FILTER sources INCLUDE REGEX "/operators/[^/]*$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP operators)
