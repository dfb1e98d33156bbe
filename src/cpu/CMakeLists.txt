# A target of its own, since CMake puts files in one unit only if their flags are their target's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(treadle_cpu OBJECT ${sources})
target_include_directories(treadle_cpu PRIVATE ${PROJECT_SOURCE_DIR}/include ..)
target_link_libraries(treadle_cpu PRIVATE fmt::fmt hwy::hwy Threads::Threads)
target_link_libraries(treadle_objects PRIVATE hwy::hwy INTERFACE $<TARGET_OBJECTS:treadle_cpu>)

# Products and sums fuse only where the code says MulAdd, so a vector body and its tail round alike.
target_compile_options(treadle_cpu PRIVATE -ffp-contract=off -fno-math-errno)
# GCC on x86 leaves unrolled chains of arithmetic one after another unless it is asked to mix them.
set_source_files_properties(attention/attention_kernels.cpp expr/kernels.cpp
  normalize/normalize_kernels.cpp normalize/packed_rows.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# Their plain loops are meant to be vectorised.
set_source_files_properties(expr/casts.cpp gather/scatter.cpp scan/compress.cpp scan/scan.cpp
  sort/sort.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

# A Highway kernel includes itself once for each instruction set, which works only in its own unit.
foreach(source ${sources})
  file(STRINGS ${source} includes_itself REGEX "^#include <hwy/foreach_target.h>")
  if(includes_itself)
    set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endforeach()
