# Cross-compiles for x86-64 Windows on Debian, with Clang and mingw-w64's libraries. mingw-w64's own
# GCC will not do: it misaligns AVX vectors on the stack, and frees a thread's storage before the
# destructors that use it have run.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(triple x86_64-w64-mingw32)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET ${triple})
endforeach()
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_RC_COMPILER ${triple}-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# Debian has two builds of libstdc++, and Clang might pick the one without threads.
execute_process(COMMAND ${triple}-g++-posix -print-libgcc-file-name OUTPUT_VARIABLE libgcc
  COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
set(headers ${gcc_folder}/include/c++)
set(CMAKE_CXX_FLAGS_INIT "-stdlib++-isystem ${headers} -stdlib++-isystem ${headers}/${triple}")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -pthread -L${gcc_folder}")
endforeach()
# These go beside the programs, with the terms of the packages that they come from.
set(TREADLE_RUNTIME_DLLS ${gcc_folder}/libstdc++-6.dll ${gcc_folder}/libgcc_s_seh-1.dll
  /usr/${triple}/lib/libwinpthread-1.dll)
set(TREADLE_RUNTIME_PACKAGES gcc-mingw-w64-base mingw-w64-common)

list(APPEND CMAKE_FIND_ROOT_PATH /usr/${triple})
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ZLIB_USE_STATIC_LIBS ON)
