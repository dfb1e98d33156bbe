find_package(nlohmann_json 3.11 REQUIRED)
# libzip's own package file fails unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

target_sources(treadle_objects PRIVATE
  disk.cpp files.cpp npy.cpp npz.cpp safetensors.cpp source.cpp stored_tensor.cpp)
target_include_directories(treadle_objects SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(treadle_objects PRIVATE nlohmann_json::nlohmann_json ${LIBZIP_LIBRARY})
