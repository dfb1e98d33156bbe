# What scripts/check_vendors.py runs. Only the target vendor_programs builds it.
find_path(TREADLE_DRM_HEADERS i915_drm.h PATH_SUFFIXES libdrm)
if(NOT TARGET disguised_vulkan_loader OR NOT TREADLE_OPENCL_HEADERS OR NOT TREADLE_DRM_HEADERS)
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

add_library(idle_opencl MODULE EXCLUDE_FROM_ALL idle_opencl.cpp)
set_target_properties(idle_opencl PROPERTIES OUTPUT_NAME OpenCL)
target_include_directories(idle_opencl SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})

add_library(idle_i915 MODULE EXCLUDE_FROM_ALL idle_i915.cpp)
target_include_directories(idle_i915 SYSTEM PRIVATE ${TREADLE_DRM_HEADERS})
target_link_libraries(idle_i915 PRIVATE ${CMAKE_DL_LIBS})

set(stand_ins mesa_loader idle_opencl idle_i915)
set_target_properties(${stand_ins} PROPERTIES SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
add_custom_target(vendor_programs DEPENDS vendor_workload ${stand_ins})
