find_package(fmt REQUIRED)

add_executable(quick_check quick_check.cpp)
target_link_libraries(quick_check PRIVATE treadle::treadle fmt::fmt)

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
