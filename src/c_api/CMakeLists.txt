# A target of its own, since tests of private parts have no use for it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(treadle_c_api OBJECT ${sources})
target_link_libraries(treadle_c_api PRIVATE treadle_objects)
# These only pass arguments on.
target_compile_options(treadle_c_api PRIVATE $<$<CONFIG:Release>:-O1>)
