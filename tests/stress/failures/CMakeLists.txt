if(NOT LINUX OR NOT TREADLE_OPENCL_HEADERS OR NOT TREADLE_VULKAN_HEADERS)
  message(STATUS "Treadle: no failures are injected, which needs Linux and every API's headers")
  return()
endif()

treadle_test_program(failures_test INTERNAL NO_CTEST
  SOURCES failures_test.cpp injection.cpp workload.cpp wrapped_drivers.cpp)
target_include_directories(failures_test SYSTEM PRIVATE
  ${TREADLE_OPENCL_HEADERS} ${TREADLE_VULKAN_HEADERS})
# _Znwm is operator new.
target_link_options(failures_test PRIVATE LINKER:--wrap=_Znwm,--wrap=aligned_alloc,--wrap=mmap,--wrap=dlsym)
set_target_properties(failures_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# With the stand-in for its driver, CUDA's error paths run on any machine, though no value is checked.
add_dependencies(failures_test idle_cuda_driver)
add_test(NAME failures-cuda-idle COMMAND failures_test --gtest_brief=1 --gtest_filter=*/cuda)
set_tests_properties(failures-cuda-idle PROPERTIES ENVIRONMENT "${treadle_test_environment}"
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:idle_cuda_driver>
  SKIP_REGULAR_EXPRESSION "${treadle_all_skipped}")
