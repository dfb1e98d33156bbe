# A library of its own on the public API, so that the core never links MPI.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "Treadle: treadle::mpi is left out, since MPI was not found (Debian: libopenmpi-dev)")
  return()
endif()

add_library(treadle_mpi SHARED collectives.cpp world.cpp ../drivers/nccl/transport.cpp)
add_library(treadle::mpi ALIAS treadle_mpi)
target_include_directories(treadle_mpi PRIVATE ..)
target_link_libraries(treadle_mpi PUBLIC treadle PRIVATE MPI::MPI_CXX fmt::fmt ${CMAKE_DL_LIBS})
set_target_properties(treadle_mpi PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH_USE_ORIGIN ON
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
treadle_set_version(treadle_mpi)
