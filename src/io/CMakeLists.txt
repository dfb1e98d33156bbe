file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(treadle_objects PRIVATE ${sources})
target_link_libraries(treadle_objects PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
