# The target `fuzzer`, which makes the program fuzz_files. Clang builds it whatever builds the rest,
# and instruments only the files that parse. Everything else comes from the static library.

# Never built: it gives the source its flags, here and for clang-tidy.
add_library(fuzz_files_flags OBJECT EXCLUDE_FROM_ALL fuzz_files.cpp)
target_link_libraries(fuzz_files_flags PRIVATE treadle_objects nlohmann_json::nlohmann_json ZLIB::ZLIB)

file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/io/*.cpp)
if(PROTOZERO_INCLUDE_DIR)
  file(GLOB passes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/onnx/*.cpp ${PROJECT_SOURCE_DIR}/src/onnx/file/*.cpp)
  list(FILTER passes EXCLUDE REGEX "/(no_reader|replays).cpp$")
  list(APPEND parsers ${passes})
  target_include_directories(fuzz_files_flags SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
endif()
set(whole "")
file(GLOB system CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/platform/*_posix.cpp)
foreach(source ${parsers} ${system} ${PROJECT_SOURCE_DIR}/src/core/shapes.cpp
    ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_files.cpp)
  string(APPEND whole "#include \"${source}\"\n")
endforeach()
file(CONFIGURE OUTPUT fuzzed.cpp CONTENT "${whole}")

set(TREADLE_FUZZ_COMPILER clang++ CACHE STRING "A Clang with libFuzzer, for the target fuzzer")
set(folders "$<FILTER:$<TARGET_PROPERTY:fuzz_files_flags,INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>")
add_custom_command(OUTPUT fuzz_files.o DEPFILE fuzz_files.d VERBATIM COMMAND_EXPAND_LISTS
  COMMAND ${TREADLE_FUZZ_COMPILER} -std=c++20 -O0 -gline-tables-only -D_GLIBCXX_ASSERTIONS
    -DFMT_HEADER_ONLY
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all "-I$<JOIN:${folders},;-I>"
    -MD -MF fuzz_files.d -c fuzzed.cpp -o fuzz_files.o)
add_executable(fuzzer EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/fuzz_files.o)
target_link_libraries(fuzzer PRIVATE treadle_static)
# The instrumented parsers come first, and so take the place of the library's.
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined LINKER:--allow-multiple-definition)
# The launcher links with Clang, which has the run-time libraries, in place of the build's compiler.
set_target_properties(fuzzer PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME fuzz_files
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  CXX_LINKER_LAUNCHER "sh;-c;shift && exec \"$0\" \"$@\";${TREADLE_FUZZ_COMPILER}")
