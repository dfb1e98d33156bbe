# Each test starts this same program again, to play a scene under other settings.
treadle_test_program(test_gpu_setup SOURCES scenes.cpp kernel_cache_test.cpp broken_drivers_test.cpp)

if(TREADLE_OPENCL_HEADERS)
  add_library(broken_icd MODULE broken_icd.cpp)
  target_include_directories(broken_icd SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})
  set_target_properties(broken_icd PROPERTIES CXX_VISIBILITY_PRESET default)
  add_dependencies(test_gpu_setup broken_icd)
endif()
