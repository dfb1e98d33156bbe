# The driver and NVIDIA's libraries are loaded at run time, so nothing has to be found here.
treadle_embed(cuda_prelude.hpp treadle::detail::cuda prelude.cu)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(treadle_objects PRIVATE ${sources})
