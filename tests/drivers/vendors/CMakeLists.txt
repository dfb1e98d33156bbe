# What scripts/check_vendors.py runs. Only the target vendor_programs builds it.
if(NOT TARGET disguised_vulkan_loader OR NOT TREADLE_OPENCL_HEADERS)
  return()
endif()

add_executable(vendor_workload EXCLUDE_FROM_ALL workload.cpp)
target_link_libraries(vendor_workload PRIVATE treadle)

add_library(radv_loader MODULE EXCLUDE_FROM_ALL radv_loader.cpp)
target_include_directories(radv_loader PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(radv_loader SYSTEM PRIVATE ${TREADLE_VULKAN_HEADERS})
target_compile_definitions(radv_loader PRIVATE TREADLE_VULKAN_LOADER="${TREADLE_VULKAN_LOADER}")
target_link_libraries(radv_loader PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(radv_loader PROPERTIES OUTPUT_NAME vulkan)

add_library(idle_opencl MODULE EXCLUDE_FROM_ALL idle_opencl.cpp)
set_target_properties(idle_opencl PROPERTIES OUTPUT_NAME OpenCL)
target_include_directories(idle_opencl SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})

set_target_properties(radv_loader idle_opencl PROPERTIES SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
add_custom_target(vendor_programs DEPENDS vendor_workload radv_loader idle_opencl)
