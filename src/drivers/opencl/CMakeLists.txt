find_path(TREADLE_OPENCL_HEADERS CL/cl.h DOC "The folder that holds CL/cl.h")
if(NOT TREADLE_OPENCL_HEADERS)
  message(STATUS "Treadle: no OpenCL driver, since CL/cl.h was not found (opencl-c-headers)")
  return()
endif()

treadle_embed(opencl_prelude.hpp treadle::detail::opencl prelude.cl)
target_sources(treadle_objects PRIVATE api.cpp description.cpp driver.cpp interop.cpp program.cpp
  queue.cpp translate.cpp)
target_include_directories(treadle_objects SYSTEM PRIVATE ${TREADLE_OPENCL_HEADERS})
target_compile_definitions(treadle_objects PRIVATE TREADLE_WITH_OPENCL)
