treadle_add_folders(treadle_tests ${CMAKE_CURRENT_SOURCE_DIR})

# No rule picks these on a software device. scripts/check_variants.sh runs every case on each.
set(picked *.Variants/* *.Precision/* *.matmul/f32_132x40_transposed_* *.matmul/f16_67x45_f16_45x83
  *.matmul/f16_136x200_transposed_* *.conv2d/grouped_f16_* *.conv2d/dilated_f32_2x10x17x15_*
  *.conv_transpose2d/f16_2x10x7x9_* *.linear/Q4_0_f16_35x512_*)
list(JOIN picked : picked)
set(variants portable_cores-64x64 winograd)
# The lavapipe of environment-linux.yml has cooperative matrices.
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
endforeach()

add_suite_run(vulkan-sliced-k *.Variants/*:*.matmul/f16_67x45_f16_45x83:*.matmul/f16_17x4099_*
  TREADLE_TEST_DEVICES=vulkan TREADLE_TEST_ALL_CASES=1 GALLIVM_PERF=nopt
  TREADLE_VARIANT=portable_cores-16x32x256)

add_suite_run(vulkan-flash
  *.Variants/*:*attention/causal_f16_70x12_*:*attention/key_lengths_causal_f16_4x4x5x16_*
  TREADLE_TEST_DEVICES=vulkan TREADLE_TEST_ALL_CASES=1 GALLIVM_PERF=nopt
  TREADLE_VARIANT=attention:portable_cores-64x16x1-split)

add_suite_run(missing-variant-fails *.Variants/* TREADLE_TEST_DEVICES=cpu TREADLE_VARIANT=unknown)
set_property(TEST missing-variant-fails
  PROPERTY PASS_REGULAR_EXPRESSION "has no variant unknown.*FAILED")
