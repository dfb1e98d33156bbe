file(GLOB kernels CONFIGURE_DEPENDS kernels/*.kernel)
treadle_embed(kernel_files.hpp treadle::detail::gpu ${kernels})
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(treadle_objects PRIVATE ${sources})
