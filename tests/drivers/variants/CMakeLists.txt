target_sources(treadle_tests PRIVATE forcing.cpp precision.cpp)

# No rule picks these on a software device. scripts/check_variants.sh runs every case on each.
set(picked *.Variants/* *.Precision/* *.matmul/f32_132x40_transposed_* *.matmul/f16_67x45_f16_45x83
  *.matmul/f16_136x200_transposed_* *.conv2d/grouped_f16_* *.conv2d/dilated_f32_2x10x17x15_*)
list(JOIN picked : picked)
set(variants portable_cores-64x64 winograd)
# The glslang and lavapipe of environment-linux.yml have cooperative matrices.
if(DEFINED ENV{CONDA_PREFIX})
  list(APPEND variants cooperative_cores-64x64)
endif()
foreach(variant ${variants})
  set(filter ${picked})
  if(variant STREQUAL winograd)
    string(APPEND filter :*.WindowErrors/*)
  endif()
  add_suite_run(vulkan-${variant} ${filter}
    TREADLE_TEST_DEVICES=vulkan TREADLE_TEST_ALL_CASES=1 TREADLE_VARIANT=${variant} GALLIVM_PERF=nopt)
  set_property(TEST vulkan-${variant} PROPERTY SKIP_REGULAR_EXPRESSION "has no such variant")
endforeach()
