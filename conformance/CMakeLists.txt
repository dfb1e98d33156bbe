# The case list and its reference, which the command ships and the tests run too.
file(GLOB sources CONFIGURE_DEPENDS reference/*.cpp)
add_library(treadle_reference STATIC EXCLUDE_FROM_ALL ${sources})
if(MINGW)
  target_sources(treadle_reference PRIVATE ${PROJECT_SOURCE_DIR}/src/platform/maths_windows.cpp)
endif()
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
