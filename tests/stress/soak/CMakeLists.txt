# It reads the process's memory from /proc, and writes an ONNX file.
if(NOT LINUX OR NOT PROTOZERO_INCLUDE_DIR)
  return()
endif()

find_package(Threads REQUIRED)
add_executable(treadle_soak main.cpp exercises.cpp layers_model.cpp)
target_link_libraries(treadle_soak PRIVATE treadle_cases Threads::Threads)
target_include_directories(treadle_soak PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(treadle_soak SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_options(treadle_soak PRIVATE -O1)
set_target_properties(treadle_soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
