add_library(idle_cuda_driver SHARED idle_driver.cpp)
set_target_properties(idle_cuda_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/idle)

treadle_test_program(nvrtc_test SOURCES nvrtc_test.cpp LIBRARIES treadle_cases)
add_dependencies(nvrtc_test idle_cuda_driver)
set_tests_properties(nvrtc_test PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/idle
  SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
