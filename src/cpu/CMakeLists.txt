target_link_libraries(treadle_objects PRIVATE hwy::hwy)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(treadle_objects PRIVATE ${sources})
# Products and sums fuse only where the code says MulAdd, so a vector body and its tail round alike.
set_source_files_properties(${sources} TARGET_DIRECTORY treadle_objects PROPERTIES
  COMPILE_OPTIONS "-ffp-contract=off;-fno-math-errno")
# GCC on x86 leaves unrolled chains of arithmetic one after another unless it is asked to mix them.
set_property(SOURCE attention/attention_kernels.cpp expr/kernels.cpp
  normalize/normalize_kernels.cpp normalize/packed_rows.cpp
  TARGET_DIRECTORY treadle_objects APPEND PROPERTY
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# Its plain loops are meant to be vectorised.
set_property(SOURCE expr/casts.cpp TARGET_DIRECTORY treadle_objects APPEND PROPERTY
  COMPILE_OPTIONS -O3 -fno-trapping-math)
