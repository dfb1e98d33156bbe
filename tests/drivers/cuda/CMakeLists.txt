add_library(idle_cuda_driver SHARED idle_driver.cpp)
set_target_properties(idle_cuda_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/idle)

treadle_test_program(nvrtc_test SOURCES nvrtc_test.cpp LIBRARIES treadle_cases)
add_dependencies(nvrtc_test idle_cuda_driver)
set_tests_properties(nvrtc_test PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/idle
  SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")

if(NOT LINUX)
  return()
endif()
treadle_test_program(old_cards_test NO_CTEST SOURCES old_cards_test.cpp)
add_dependencies(old_cards_test idle_cuda_driver)
foreach(library "nvrtc;12" "nvrtc;13" "nccl;2")
  list(POP_FRONT library name major)
  add_library(idle_${name}_${major} MODULE idle_${name}.cpp)
  target_compile_definitions(idle_${name}_${major} PRIVATE MAJOR=${major})
  set_target_properties(idle_${name}_${major} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/idle_libraries)
  add_dependencies(old_cards_test idle_${name}_${major})
endforeach()
if(TARGET treadle_mpi)
  target_link_libraries(old_cards_test PRIVATE treadle_mpi)
  target_compile_definitions(old_cards_test PRIVATE TREADLE_WITH_MPI)
endif()
add_test(NAME old_cards_test COMMAND old_cards_test --gtest_brief=1)
set(settings IDLE_CUDA_OLD_CARDS=1 TREADLE_NVRTC= TREADLE_VENDOR_LIBRARIES=0 TREADLE_CACHE_DIR=/dev/null
  OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self)
set(folders idle idle_libraries)
list(TRANSFORM folders PREPEND LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/)
set_tests_properties(old_cards_test PROPERTIES ENVIRONMENT "${settings}"
  ENVIRONMENT_MODIFICATION "${folders}")
