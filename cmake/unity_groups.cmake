# With TREADLE_UNITY a target is compiled as one unit, so that the headers are parsed once. CMake
# compiles alone any file that has flags of its own.
set(CMAKE_UNITY_BUILD ${TREADLE_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(TREADLE_UNITY)
  # GCC takes each file of a unit for a header, where a private type would be a mistake.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()

# treadle_add_folders(<target> <folder>...)
# Adds the sources in and under each folder as one unit, for a target that is too large to be one.
function(treadle_add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(folder ${ARGN})
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    cmake_path(GET folder FILENAME group)
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
