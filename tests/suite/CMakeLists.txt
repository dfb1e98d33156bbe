treadle_test_program(treadle_tests NO_CTEST LIBRARIES treadle_cases SOURCES
  main.cpp errors.cpp hard_cases.cpp processes.cpp properties.cpp running.cpp tensors.cpp yardsticks.cpp)

add_executable(treadle_test_child child.cpp)
target_link_libraries(treadle_test_child PRIVATE treadle)
target_compile_options(treadle_test_child PRIVATE -O0)
add_dependencies(treadle_tests treadle_test_child)
set_target_properties(treadle_tests treadle_test_child PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# One CTest entry: the tests that `filter` picks, with the settings that follow it.
function(add_suite_run name filter)
  add_test(NAME ${name} COMMAND treadle_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${treadle_test_environment};${ARGN}" SKIP_RETURN_CODE 77 TIMEOUT 1800)
endfunction()

foreach(isa avx512 avx2 neon baseline)
  add_suite_run(cpu-${isa} * TREADLE_TEST_DEVICES=cpu TREADLE_CPU_ISA=${isa})
  # A processor that lacks this instruction set still has a CPU device.
  if(NOT isa STREQUAL baseline)
    set_property(TEST cpu-${isa} APPEND PROPERTY ENVIRONMENT TREADLE_REQUIRE_DEVICES=)
  endif()
endforeach()
foreach(api cuda opencl vulkan)
  add_suite_run(${api} * TREADLE_TEST_DEVICES=${api})
  add_suite_run(${api}-min-limits * TREADLE_TEST_DEVICES=${api} TREADLE_MIN_LIMITS=1)
endforeach()
add_suite_run(across-devices *.Transfers/*:*.Discovery/* TREADLE_TEST_DEVICES=)
