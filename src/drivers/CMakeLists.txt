target_sources(treadle_objects PRIVATE discover.cpp)

# A driver that can be left out defines TREADLE_WITH_<API>.
file(GLOB drivers CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(driver ${drivers})
  cmake_path(GET driver PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
