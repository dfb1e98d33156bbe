get_target_property(definitions treadle_objects COMPILE_DEFINITIONS)
if(NOT LINUX OR NOT TREADLE_WITH_VULKAN IN_LIST definitions)
  return()
endif()

# It has the loader's name, so the library finds it in a program that is linked with it.
add_library(idle_vulkan_loader SHARED idle_loader.cpp)
set_target_properties(idle_vulkan_loader PROPERTIES OUTPUT_NAME vulkan SOVERSION 1
  CXX_VISIBILITY_PRESET default)
target_include_directories(idle_vulkan_loader PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(idle_vulkan_loader SYSTEM PUBLIC ${TREADLE_VULKAN_HEADERS})
target_compile_options(idle_vulkan_loader PRIVATE -O0)

treadle_test_program(vulkan_cores_test SOURCES cores_test.cpp LIBRARIES idle_vulkan_loader)
# Nothing can be launched or cached, and LD_LIBRARY_PATH may name a real loader.
set_tests_properties(vulkan_cores_test PROPERTIES ENVIRONMENT TREADLE_CACHE_DIR=/dev/null
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
