nanobind_add_module(treadle_python_mpi NB_DOMAIN treadle NB_SUPPRESS_WARNINGS module.cpp)
target_link_libraries(treadle_python_mpi PRIVATE treadle::mpi)
add_dependencies(treadle_python treadle_python_mpi)
set_target_properties(treadle_python_mpi PROPERTIES
  OUTPUT_NAME distributed
  LIBRARY_OUTPUT_DIRECTORY ${package}
  BUILD_RPATH_USE_ORIGIN ON)
configure_file(../treadle/distributed.pyi ${package}/distributed.pyi COPYONLY)
