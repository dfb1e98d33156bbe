find_package(nlohmann_json REQUIRED)
treadle_test_program(treadle_tests NO_CTEST LIBRARIES treadle_cases nlohmann_json::nlohmann_json
  SOURCES main.cpp)
treadle_add_folders(treadle_tests ../api ../autograd ../compile ../runtime)

add_executable(treadle_test_child child.cpp)
target_link_libraries(treadle_test_child PRIVATE treadle)
target_compile_options(treadle_test_child PRIVATE -O0)
add_dependencies(treadle_tests treadle_test_child)
set_target_properties(treadle_tests treadle_test_child PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A user's library, and a program that loads it. tests/windows has its own.
if(NOT WIN32)
  add_library(plugin MODULE plugin.cpp)
  target_link_libraries(plugin PRIVATE treadle)
  target_compile_options(plugin PRIVATE -O0)
  add_executable(plugin_host plugin_host.cpp)
  target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME plugin COMMAND plugin_host $<TARGET_FILE:plugin> $<TARGET_FILE:treadle>)
  set_tests_properties(plugin PROPERTIES TIMEOUT 300)
endif()

# Few systems have a locale with a decimal comma installed, but most can make one.
find_program(TREADLE_LOCALEDEF localedef)
if(NOT WIN32 AND TREADLE_LOCALEDEF AND EXISTS /usr/share/i18n/locales/de_DE)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/locales)
  add_custom_command(TARGET treadle_test_child POST_BUILD
    COMMAND ${TREADLE_LOCALEDEF} -i de_DE -f ISO-8859-1 ${PROJECT_BINARY_DIR}/locales/de_DE)
endif()

# One CTest entry: the tests that `filter` picks, with the settings that follow it.
function(add_suite_run name filter)
  add_test(NAME ${name} COMMAND treadle_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${treadle_test_environment};${ARGN}" SKIP_RETURN_CODE 77 TIMEOUT 1800)
endfunction()

foreach(isa avx512 avx2 neon baseline)
  add_suite_run(cpu-${isa} * TREADLE_TEST_DEVICES=cpu TREADLE_CPU_ISA=${isa})
  # A processor that lacks this instruction set still has a CPU device.
  if(NOT isa STREQUAL baseline)
    set_property(TEST cpu-${isa} APPEND PROPERTY ENVIRONMENT TREADLE_REQUIRE_DEVICES=)
  endif()
endforeach()
# These differ from the sets above only in their products.
set(products *.matmul/bf16_67* *.matmul/i8_* *.linear/Q?_?_bf16_35* *.linear/zero_points*
  *.linear/Q?_?_f16_1x5* *attention/flash_views_bf16* *attention/flash_negative_scale_bf16*)
list(JOIN products : products)
foreach(isa avx512_amx avx512_bf16 avx512_vnni avx2_vnni neon_dot)
  add_suite_run(cpu-${isa} ${products}
    TREADLE_TEST_DEVICES=cpu TREADLE_CPU_ISA=${isa} TREADLE_REQUIRE_DEVICES=)
endforeach()
foreach(api cuda opencl vulkan)
  add_suite_run(${api} * TREADLE_TEST_DEVICES=${api})
endforeach()
# Every CUDA device has the same limits. These tests are slow, and about neither limits nor kernels.
set(apart_from_limits *.Processes/* *.Memory/Attention* *.Threads/* *.Determinism/*
  *.HardCases/Ever* *.Compile/Threads* *.CompiledMemory/* *.CompiledReports/*
  *.GradientRules/* *.WindowErrors/* *.Narrowing/* *.CompiledGradients/* *.CompiledLayouts/*
  *.TurningEager/* *.SharedConstants/*)
list(JOIN apart_from_limits : apart_from_limits)
foreach(api opencl vulkan)
  add_suite_run(${api}-min-limits -${apart_from_limits}
    TREADLE_TEST_DEVICES=${api} TREADLE_MIN_LIMITS=1)
  # The longest runs start first, so that no core waits for them at the end.
  set_tests_properties(${api} ${api}-min-limits PROPERTIES COST 300)
endforeach()
# Of the software drivers, Vulkan's has the stricter compiler and the quicker one, so it gets all the
# cases, at the lowest limits. OpenCL takes the core cases at the usual limits. The other two entries
# only pair each API with the other limits, so a sample does, unless the caller asks for all cases.
set_property(TEST vulkan opencl-min-limits APPEND PROPERTY ENVIRONMENT TREADLE_TEST_SAMPLE=1)
set_property(TEST cuda vulkan-min-limits APPEND PROPERTY ENVIRONMENT TREADLE_TEST_ALL_CASES=1)
add_suite_run(across-devices *.Transfers/*:*.Discovery/* TREADLE_TEST_DEVICES=)

add_suite_run(stale-filter-fails *.Stats/*:*.Renamed/* TREADLE_TEST_DEVICES=cpu)
set_property(TEST stale-filter-fails PROPERTY WILL_FAIL ON)

# The Vulkan entries run under the validation layer. A message leaves the exit status as it is.
find_file(TREADLE_VULKAN_VALIDATION VkLayer_khronos_validation.json
  PATH_SUFFIXES share/vulkan/explicit_layer.d)
if(TREADLE_VULKAN_VALIDATION)
  set(settings VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    VK_LAYER_SETTINGS_PATH=${CMAKE_CURRENT_SOURCE_DIR}/vulkan_validation.txt)
  # Older layers have another switch for the synchronisation checks, which newer ones warn about.
  file(STRINGS ${TREADLE_VULKAN_VALIDATION} has_new_switch REGEX validate_sync)
  if(NOT has_new_switch)
    list(APPEND settings VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
  endif()
  set_property(TEST vulkan vulkan-min-limits APPEND PROPERTY ENVIRONMENT ${settings})
  set(treadle_vulkan_validation ${settings} PARENT_SCOPE)
  set_property(TEST vulkan vulkan-min-limits
    PROPERTY FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance)")
else()
  message(STATUS "Treadle: Vulkan is tested without validation, since the layer was not found")
endif()

# lavapipe compiles about a third faster without LLVM's optimiser. Mesa's own still runs.
set_property(TEST vulkan vulkan-min-limits APPEND PROPERTY ENVIRONMENT GALLIVM_PERF=nopt)

# On PoCL, nearly all the time goes to compiling. It builds each kernel for any launch, and is kept
# from building it again for the one at hand. Without its optimiser, the core cases fit.
find_library(TREADLE_POCL_3_1 libpocl.so.2.10.0)
if(TREADLE_POCL_3_1)
  configure_file(pocl_builtins.cl . COPYONLY)
  set(short_header "-D_OPENCL_H_ -DTREADLE_INCLUDE=<pocl_builtins.cl>")
  set_property(TEST opencl opencl-min-limits APPEND PROPERTY ENVIRONMENT
    COMPILER_PATH=${CMAKE_CURRENT_SOURCE_DIR}/pocl_linker)
endif()
set_property(TEST opencl opencl-min-limits APPEND PROPERTY ENVIRONMENT
  POCL_WORK_GROUP_SPECIALIZATION=0 "POCL_EXTRA_BUILD_FLAGS=${short_header} -cl-opt-disable")

if(LINUX AND TARGET small_opencl_groups)
  get_test_property(opencl ENVIRONMENT settings)
  set(large_groups *.sum/axis_0_f32_301x37 *.softmax/long_axis_m1_f32_5x2083
    *.matmul/f32_1x301_f32_301x203 *.index_add/axis0_f32_37_i64_301_f32_301)
  list(JOIN large_groups : large_groups)
  add_suite_run(opencl-small-groups ${large_groups} ${settings} TREADLE_TEST_SAMPLE=0
    "LD_PRELOAD=$<TARGET_FILE:small_opencl_groups> ${TREADLE_OPENCL_LOADER}")
endif()

# The soak test and the injected failures share each GPU's settings, and so its compiled kernels.
foreach(api cpu cuda opencl vulkan)
  set(settings ${treadle_test_environment})
  if(NOT api STREQUAL cpu)
    get_test_property(${api} ENVIRONMENT settings)
  endif()
  if(TARGET treadle_soak)
    add_test(NAME soak-${api} COMMAND treadle_soak ${api} 1 13)
    set_tests_properties(soak-${api} PROPERTIES ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77
      FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
  endif()
  if(TARGET failures_test)
    add_test(NAME failures-${api} COMMAND failures_test --gtest_brief=1 --gtest_filter=*/${api})
    set_tests_properties(failures-${api} PROPERTIES ENVIRONMENT "${settings}"
      SKIP_REGULAR_EXPRESSION "${treadle_all_skipped}"
      FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
  endif()
endforeach()

# A few small cases for each kernel file.
set(each_kernel
  add/f32_1003_f32_1003 contiguous/f32_2x5x19x36_reversed
  contiguous/f32_131x70_transposed contiguous/u8_131x70_transposed
  take/axis1_f32_5x11x7_i64_2x9 embedding/f16_50x64_i64_3x17
  sum/axis_m1_f32_130x32 sum/axis_0_f32_301x37 argmax/axis_m1_f32_37x301 argmax/all_f32_70001
  softmax/axis_m1_f32_130x32 softmax/axis_0_f32_301x37 softmax/late_start_axis_0_f32_6001x3
  layer_norm/f32_3x5x7x9_f32_7x9
  matmul/f32_67x45_f32_45x83 matmul/f32_132x40_transposed_f32_40x136
  matmul/f32_1x301_f32_301x203 matmul/f32_5x33x17_f32_5x17x35
  conv2d/uneven_f32_3x5x17x19_* conv2d/valid_f32_1x17x12x11_* conv2d/depthwise_dilated_*
  scaled_dot_product_attention/causal_f32_2x4x19x16_*
  max_pool2d/whole_vectors_* conv2d/vectors_strided_* softmax/long_axis_m1_f32_5x2083
  max_pool2d/f32_2x5x13x38 avg_pool2d/ceil_drops_last_* adaptive_avg_pool2d/larger_*
  interpolate/bilinear_up_f32_2x5x13x22
  argsort/up_axis1_f32_3x301 topk/down_axis1_k50_f32_2x9001 cumulative_sum/axis0_f32_9001
  linear/Q6_K_f32_3x512_* linear/zero_points_4_f32_19x75_* embedding/Q4_K_*
  index_add/axis0_f32_37_i64_301_f32_301
  GradientRules/Layout Gradients/Pooling*)

# For a watchdog on so slow a device, even these go out in many pieces.
list(JOIN each_kernel :vulkan0. filter)
add_suite_run(vulkan-pieces vulkan0.${filter} TREADLE_TEST_DEVICES=vulkan GALLIVM_PERF=nopt
  TREADLE_WATCHDOG_GFLOPS=0.001)

# Oclgrind simulates a device, and reports bad accesses, races and misuse of the API.
find_program(TREADLE_OCLGRIND oclgrind)
if(TREADLE_OCLGRIND AND TREADLE_OPENCL_HEADERS)
  list(JOIN each_kernel :opencl0. filter)
  add_test(NAME oclgrind COMMAND ${TREADLE_OCLGRIND} --data-races --check-api --max-errors 10
    $<TARGET_FILE:treadle_tests> --gtest_brief=1 --gtest_filter=opencl0.${filter})
  # The installed drivers are hidden, so that none can stand in for it unnoticed.
  set(settings TREADLE_TEST_DEVICES=opencl TREADLE_REQUIRE_DEVICES=opencl OCL_ICD_VENDORS=none.icd)
  # A report leaves the exit status as it is.
  set_tests_properties(oclgrind PROPERTIES ENVIRONMENT "${treadle_test_environment};${settings}"
    FAIL_REGULAR_EXPRESSION "Kernel:;Oclgrind;OCLGRIND")
endif()

if(TARGET from_c)
  add_test(NAME c-example COMMAND from_c cpu)
endif()
