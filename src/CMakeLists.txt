include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/versions.cmake)

# All the code, with its private headers. Only tests of private parts link this directly.
add_library(treadle_objects OBJECT)
target_include_directories(treadle_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_include_directories(treadle_objects SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_link_libraries(treadle_objects PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

treadle_add_folders(treadle_objects core platform runtime ops graph autograd custom)
foreach(part cpu gpu drivers io)
  add_subdirectory(${part})
endforeach()
add_subdirectory(onnx)
add_subdirectory(c_api)

add_library(treadle SHARED)
add_library(treadle::treadle ALIAS treadle)
target_link_libraries(treadle PRIVATE treadle_objects treadle_onnx treadle_c_api)
set_target_properties(treadle PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
treadle_set_version(treadle)
if(WIN32)
  set_target_properties(treadle PROPERTIES PREFIX "")
  target_link_libraries(treadle_objects PUBLIC ntdll)
  foreach(objects treadle_objects treadle_cpu treadle_onnx treadle_c_api)
    target_compile_options(${objects} PRIVATE --include=${PROJECT_SOURCE_DIR}/cmake/windows/exporting.hpp)
  endforeach()
endif()

# It takes the objects and their libraries, but not their link options, which would reach its users.
add_library(treadle_static STATIC
  $<TARGET_OBJECTS:treadle_objects> $<TARGET_OBJECTS:treadle_cpu> $<TARGET_OBJECTS:treadle_onnx>
  $<TARGET_OBJECTS:treadle_c_api>)
add_library(treadle::static ALIAS treadle_static)
get_target_property(dependencies treadle_objects LINK_LIBRARIES)
list(FILTER dependencies EXCLUDE REGEX "^::@")  # CMake's marks of a folder
foreach(library ${dependencies})
  target_link_libraries(treadle_static INTERFACE $<BUILD_INTERFACE:$<LINK_ONLY:${library}>>)
endforeach()
set_target_properties(treadle_static PROPERTIES
  OUTPUT_NAME treadle TREADLE_DEPENDENCIES "${dependencies}")
if(SKBUILD OR WIN32 OR NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(treadle_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

foreach(library treadle treadle_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} PUBLIC cxx_std_20)
endforeach()

if(TREADLE_MPI AND NOT WIN32)
  add_subdirectory(distributed)
endif()
