find_package(fmt REQUIRED)

add_executable(quick_check quick_check.cpp)
target_link_libraries(quick_check PRIVATE treadle::treadle fmt::fmt)

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE treadle::treadle)

enable_language(C)
add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE treadle::treadle $<$<PLATFORM_ID:Linux>:m>)
set_target_properties(from_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(from_c PRIVATE -pedantic-errors)

# Built only on request, since nvcc is slow and the program needs a GPU.
find_program(TREADLE_NVCC nvcc)
if(TREADLE_NVCC)
  add_custom_target(cuda_example VERBATIM DEPENDS treadle
    COMMAND ${TREADLE_NVCC} -std=c++20 -I${PROJECT_SOURCE_DIR}/include -o from_cuda
      ${CMAKE_CURRENT_SOURCE_DIR}/from_cuda.cu -L${PROJECT_BINARY_DIR} -ltreadle
      -Xlinker -rpath,${PROJECT_BINARY_DIR})
endif()

find_package(nlohmann_json REQUIRED)
find_package(CLI11 QUIET)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
if(NOT CLI11_FOUND OR NOT STB_INCLUDE_DIR)
  message(NOTICE "The classify example is left out: it needs CLI11 and stb_image.h")
  return()
endif()

add_library(vision STATIC image.cpp resnet.cpp)
target_include_directories(vision INTERFACE .)
target_include_directories(vision SYSTEM PUBLIC ${STB_INCLUDE_DIR})
target_link_libraries(vision PUBLIC treadle::treadle fmt::fmt)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE vision nlohmann_json::nlohmann_json CLI11::CLI11)
# It only parses options and prints, and CLI11 is slow to optimise.
set_source_files_properties(classify.cpp PROPERTIES COMPILE_OPTIONS -O0)
