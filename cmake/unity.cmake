# TREADLE_UNITY: compiles files in batches, which halves a cold build and slows a small change.
find_program(TREADLE_UNITY_PYTHON python3 REQUIRED)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER
  ${TREADLE_UNITY_PYTHON} ${PROJECT_SOURCE_DIR}/scripts/unity.py)
# GCC takes each file of a batch for a header, where a private type would be a mistake.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

# A file with flags of its own joins no batch, so the whole library gets the CPU back end's. Only
# Highway's kernels, which include themselves, stay apart.
function(treadle_batch_cpu_files)
  set(flags -ffp-contract=off -fno-math-errno)
  target_compile_options(treadle_objects PRIVATE ${flags})
  get_target_property(sources treadle_objects SOURCES)
  list(FILTER sources INCLUDE REGEX "/src/cpu/")
  foreach(source ${sources})
    file(STRINGS ${source} is_kernel REGEX "hwy/foreach_target.h")
    get_property(own SOURCE ${source} TARGET_DIRECTORY treadle_objects PROPERTY COMPILE_OPTIONS)
    if(NOT is_kernel AND own STREQUAL flags)
      set_property(SOURCE ${source} TARGET_DIRECTORY treadle_objects PROPERTY COMPILE_OPTIONS)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL treadle_batch_cpu_files)
