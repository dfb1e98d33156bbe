treadle_add_folders(treadle_objects ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(treadle_objects PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
