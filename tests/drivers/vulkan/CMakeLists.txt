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
set_tests_properties(vulkan_cores_test PROPERTIES 
  ENVIRONMENT "TREADLE_CACHE_DIR=/dev/null;TREADLE_SELF_CHECK=0"
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})

find_library(TREADLE_VULKAN_LOADER libvulkan.so.1)
if(NOT TREADLE_VULKAN_LOADER)
  message(STATUS "Treadle: other vendors' Vulkan is not tested: libvulkan was not found")
  return()
endif()
add_library(disguised_vulkan_loader SHARED disguised_loader.cpp)
set_target_properties(disguised_vulkan_loader PROPERTIES OUTPUT_NAME vulkan SOVERSION 1
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/disguised)
target_include_directories(disguised_vulkan_loader PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(disguised_vulkan_loader SYSTEM PUBLIC ${TREADLE_VULKAN_HEADERS})
target_compile_options(disguised_vulkan_loader PRIVATE -O0)
target_link_libraries(disguised_vulkan_loader PRIVATE ${CMAKE_DL_LIBS})

# Runs an entry on disguised_loader.cpp, with these words.
function(disguise entry words)
  set_property(TEST ${entry} APPEND PROPERTY ENVIRONMENT "VULKAN_DISGUISE=${words}"
    REAL_VULKAN_LOADER=${TREADLE_VULKAN_LOADER} GALLIVM_PERF=nopt)
  set_property(TEST ${entry} PROPERTY ENVIRONMENT_MODIFICATION
    LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:disguised_vulkan_loader>)
endfunction()

treadle_test_program(other_gpus_test NO_CTEST SOURCES other_gpus_test.cpp
  LIBRARIES disguised_vulkan_loader)
foreach(entry "Heaps;integrated amd-heaps" "Division;reciprocal" "Watchdog;integrated")
  list(POP_FRONT entry suite)
  string(TOLOWER vulkan-${suite} name)
  add_test(NAME ${name} COMMAND other_gpus_test --gtest_brief=1 --gtest_filter=${suite}.*)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TREADLE_CACHE_DIR=/dev/null
    SKIP_REGULAR_EXPRESSION "${treadle_all_skipped}")
  disguise(${name} "${entry}")
endforeach()

# The validation layer then holds the driver to the rules of Vulkan 1.1.
set(on_1_1 *.Streams/* *.Events/* *.add/f32_1003_* *.astype/f16_* *.matmul/f16_67x45_f16_45x83
  *.sum/axis_0_f32_301x37 *.contiguous/u8_131x70_transposed *.Compile/TracesOnce*)
list(JOIN on_1_1 : on_1_1)
add_suite_run(vulkan-1.1 ${on_1_1} TREADLE_TEST_DEVICES=vulkan ${treadle_vulkan_validation})
set_property(TEST vulkan-1.1 PROPERTY FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
disguise(vulkan-1.1 1.1)

# The smaller tiles that Intel's GPUs get.
add_suite_run(vulkan-intel-products *.Variants/*:*.matmul/f32_132x40_transposed_*
  TREADLE_TEST_DEVICES=vulkan TREADLE_TEST_ALL_CASES=1 TREADLE_VARIANT=plain-32x128)
add_suite_run(vulkan-intel-convolutions *.Variants/*:*.conv2d/dilated_f32_2x10x17x15_*
  TREADLE_TEST_DEVICES=vulkan TREADLE_TEST_ALL_CASES=1 TREADLE_VARIANT=plain-32x64)
add_suite_run(vulkan-intel-attention *.Variants/*:*attention/causal_f16_70x12_*
  TREADLE_TEST_DEVICES=vulkan TREADLE_TEST_ALL_CASES=1 TREADLE_VARIANT=attention:plain-32x64)
foreach(tiles products convolutions attention)
  disguise(vulkan-intel-${tiles} intel)
endforeach()

target_compile_definitions(test_gpu_setup PRIVATE TREADLE_VULKAN_LOADER="${TREADLE_VULKAN_LOADER}"
  TREADLE_DISGUISED_FOLDER="$<TARGET_FILE_DIR:disguised_vulkan_loader>")
add_dependencies(test_gpu_setup disguised_vulkan_loader)
