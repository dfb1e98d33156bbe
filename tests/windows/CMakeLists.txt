treadle_test_program(dll_test SOURCES dll_test.cpp)

# A user's DLL, and a program that loads it. Only the DLL links Treadle.
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE treadle)
set_target_properties(plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(plugin_host plugin_host.cpp)

add_library(idle_cuda_driver MODULE ../drivers/cuda/idle_driver.cpp)
set_target_properties(idle_cuda_driver PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
add_library(idle_nvrtc MODULE ../drivers/cuda/idle_nvrtc.cpp)
set_target_properties(idle_nvrtc PROPERTIES PREFIX "" COMPILE_DEFINITIONS MAJOR=12)
