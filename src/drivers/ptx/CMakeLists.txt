treadle_embed(ptx_kernels.hpp treadle::detail::ptx warp_cores.kernel warpgroup_cores.kernel)
target_sources(treadle_objects PRIVATE cores.cpp)
