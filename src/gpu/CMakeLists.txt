file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.kernel)
treadle_embed(kernel_files.hpp treadle::detail::gpu ${kernels})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(treadle_objects PRIVATE ${sources})
