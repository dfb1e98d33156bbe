# The driver and NVIDIA's libraries are loaded at run time, so nothing has to be found here.
treadle_embed(cuda_prelude.hpp treadle::detail::cuda prelude.cu)
treadle_add_folders(treadle_objects ${CMAKE_CURRENT_SOURCE_DIR})
