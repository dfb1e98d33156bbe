# What a build for Windows does differently.
# A program finds its DLLs beside it.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
file(COPY ${TREADLE_RUNTIME_DLLS} DESTINATION ${PROJECT_BINARY_DIR})

# mingw-w64 10 and libstdc++ 12 are older than the compiler: their headers define __cpuidex again,
# and use what it has deprecated.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-D__INTRINSIC_DEFINED___cpuidex;-Wno-cpp;-Wno-deprecated-declarations>")
