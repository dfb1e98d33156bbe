if(NOT LINUX OR NOT TREADLE_OPENCL_HEADERS)
  return()
endif()
add_library(idle_opencl MODULE idle_opencl.cpp)
set_target_properties(idle_opencl PROPERTIES OUTPUT_NAME OpenCL SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
target_include_directories(idle_opencl SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})

treadle_test_program(opencl_hopper_test NO_CTEST SOURCES opencl_hopper_test.cpp)
add_dependencies(opencl_hopper_test idle_opencl)
set(hopper IDLE_OPENCL_VENDOR=0x10de IDLE_OPENCL_EXTENSIONS=cl_nv_device_attribute_query
  IDLE_OPENCL_CAPABILITY=9 IDLE_OPENCL_UNITS=132 IDLE_OPENCL_THREADS=1024 TREADLE_CACHE_DIR=/dev/null)
foreach(refuses 0 1)
  add_test(NAME opencl_hopper_test_${refuses} COMMAND opencl_hopper_test --gtest_brief=1)
  set_tests_properties(opencl_hopper_test_${refuses} PROPERTIES
    ENVIRONMENT "${hopper};IDLE_OPENCL_REFUSES_HOPPER=${refuses}"
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# The rest is what scripts/check_vendors.py runs. Only the target vendor_programs builds it.
find_path(TREADLE_DRM_HEADERS i915_drm.h PATH_SUFFIXES libdrm)
if(NOT TARGET disguised_vulkan_loader OR NOT TREADLE_DRM_HEADERS)
  return()
endif()

add_executable(vendor_workload EXCLUDE_FROM_ALL workload.cpp)
target_link_libraries(vendor_workload PRIVATE treadle)

add_library(mesa_loader MODULE EXCLUDE_FROM_ALL mesa_loader.cpp)
target_include_directories(mesa_loader PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(mesa_loader SYSTEM PRIVATE ${TREADLE_VULKAN_HEADERS})
target_compile_definitions(mesa_loader PRIVATE TREADLE_VULKAN_LOADER="${TREADLE_VULKAN_LOADER}")
target_link_libraries(mesa_loader PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(mesa_loader PROPERTIES OUTPUT_NAME vulkan)

add_library(idle_i915 MODULE EXCLUDE_FROM_ALL idle_i915.cpp)
target_include_directories(idle_i915 SYSTEM PRIVATE ${TREADLE_DRM_HEADERS})
target_link_libraries(idle_i915 PRIVATE ${CMAKE_DL_LIBS})

set(stand_ins mesa_loader idle_i915)
set_target_properties(${stand_ins} PROPERTIES SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
add_custom_target(vendor_programs DEPENDS vendor_workload idle_opencl ${stand_ins})
