# Each test starts this same program again, to play a scene under other settings.
treadle_test_program(test_gpu_setup SOURCES scenes.cpp kernel_cache_test.cpp broken_drivers_test.cpp
  tuning_test.cpp)

if(TREADLE_OPENCL_HEADERS)
  add_library(broken_icd MODULE broken_icd.cpp)
  target_include_directories(broken_icd SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})
  set_target_properties(broken_icd PROPERTIES CXX_VISIBILITY_PRESET default)
  add_dependencies(test_gpu_setup broken_icd)
endif()

find_library(TREADLE_OPENCL_LOADER NAMES OpenCL libOpenCL.so.1)
if(TREADLE_OPENCL_HEADERS AND TREADLE_OPENCL_LOADER)
  treadle_test_program(opencl_sharing_test SOURCES opencl_sharing_test.cpp
    LIBRARIES ${TREADLE_OPENCL_LOADER})
  target_include_directories(opencl_sharing_test SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})
  set_tests_properties(opencl_sharing_test PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")

  add_library(small_opencl_groups MODULE small_groups.cpp)
  target_include_directories(small_opencl_groups SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})
  set_target_properties(small_opencl_groups PROPERTIES CXX_VISIBILITY_PRESET default)
  target_link_libraries(small_opencl_groups PRIVATE ${CMAKE_DL_LIBS})
else()
  message(STATUS "Treadle: sharing with an OpenCL program is not tested: libOpenCL was not found")
endif()
