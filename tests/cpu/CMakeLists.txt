treadle_test_program(cpu_test INTERNAL NO_CTEST
  SOURCES compiled_test.cpp layouts_test.cpp maths_test.cpp narrow_test.cpp packing_test.cpp
  short_cuts_test.cpp threads_test.cpp)

# A set that this CPU lacks is skipped.
foreach(isa avx512 avx2 baseline)
  add_test(NAME cpu_test_${isa} COMMAND cpu_test --gtest_brief=1)
  set_tests_properties(cpu_test_${isa} PROPERTIES
    ENVIRONMENT "${treadle_test_environment};TREADLE_CPU_ISA=${isa}"
    SKIP_REGULAR_EXPRESSION "which this CPU lacks")
endforeach()
# These differ from the sets above only in their products.
foreach(isa avx512_amx avx512_bf16 avx512_vnni avx2_vnni)
  add_test(NAME cpu_test_${isa} COMMAND cpu_test --gtest_brief=1 --gtest_filter=*Products*)
  set_tests_properties(cpu_test_${isa} PROPERTIES
    ENVIRONMENT "${treadle_test_environment};TREADLE_CPU_ISA=${isa}"
    SKIP_REGULAR_EXPRESSION "which this CPU lacks")
endforeach()
