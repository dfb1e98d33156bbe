# The target metal_check is what `make test-metal` builds: every test, on a Mac's GPU or the double.
set(on_metal ${treadle_test_environment} TREADLE_TEST_DEVICES=metal)
set(run ${CMAKE_COMMAND} -E env ${on_metal} TREADLE_REQUIRE_DEVICES=metal)

if(APPLE)
  set(validated TREADLE_TEST_ALL_CASES=1 MTL_DEBUG_LAYER=1)
  add_test(NAME metal COMMAND treadle_tests --gtest_brief=1)
  set_tests_properties(metal PROPERTIES ENVIRONMENT "${on_metal};${validated}" SKIP_RETURN_CODE 77)
  add_custom_target(metal_check USES_TERMINAL
    COMMAND ${run} ${validated} $<TARGET_FILE:treadle_tests> --gtest_brief=1)
endif()

# The double relies on x86-64's calling convention, and on the GNU tools.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(STATUS "Treadle: Metal is not tested, since its double needs GCC 12 or later")
  return()
endif()

treadle_embed(metal_double_header.hpp metal_double include/metal_stdlib)
add_library(metal_double SHARED commands.cpp device.cpp runtime.cpp shader.cpp)
target_include_directories(metal_double PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(metal_double SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_compile_definitions(metal_double PRIVATE
  TREADLE_COMPILER="${CMAKE_CXX_COMPILER}"
  TREADLE_STAND_IN="${CMAKE_CURRENT_SOURCE_DIR}/include"
  TREADLE_SHADER_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/shaders")
target_compile_options(metal_double PRIVATE -O1)
target_link_libraries(metal_double PRIVATE ${CMAKE_DL_LIBS})

treadle_test_program(metal_test SOURCES driver_test.cpp
  LIBRARIES treadle_cases metal_double ${CMAKE_DL_LIBS})
target_compile_definitions(metal_test PRIVATE TREADLE_METAL_DOUBLE="$<TARGET_FILE:metal_double>")

list(APPEND run TREADLE_METAL_LIBRARY=$<TARGET_FILE:metal_double>)
set(quick *.Streams/* *.Events/* *.UserKernels/* *.Errors/BadIndex*)
list(JOIN quick : quick)
add_test(NAME metal-double COMMAND ${run} $<TARGET_FILE:treadle_tests> --gtest_brief=1
  --gtest_filter=${quick})
add_custom_target(metal_check USES_TERMINAL
  COMMAND ${run} TREADLE_TEST_ALL_CASES=1 $<TARGET_FILE:metal_test> --gtest_brief=1
  COMMAND ${run} $<TARGET_FILE:treadle_tests> --gtest_brief=1)
