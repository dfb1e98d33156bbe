include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# All the code, with its private headers. Only tests of private parts link this directly.
add_library(treadle_objects OBJECT)
target_include_directories(treadle_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_include_directories(treadle_objects SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_link_libraries(treadle_objects PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp runtime/*.cpp ops/*.cpp graph/*.cpp autograd/*.cpp
  custom/*.cpp)
target_sources(treadle_objects PRIVATE ${sources})
foreach(part cpu gpu drivers io)
  add_subdirectory(${part})
endforeach()

add_library(treadle SHARED)
add_library(treadle::treadle ALIAS treadle)
target_link_libraries(treadle PRIVATE treadle_objects)
target_include_directories(treadle PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(treadle PUBLIC cxx_std_20)
set_target_properties(treadle PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_subdirectory(c_api)

add_subdirectory(distributed)
