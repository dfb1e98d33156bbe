# The driver and NVRTC are loaded at run time, so nothing has to be found here.
treadle_embed(cuda_prelude.hpp treadle::detail::cuda prelude.cu)
target_sources(treadle_objects PRIVATE api.cpp compiler.cpp driver.cpp interop.cpp program.cpp
  queue.cpp recording.cpp uploader.cpp)
