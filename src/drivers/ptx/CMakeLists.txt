treadle_embed(ptx_kernels.hpp treadle::detail::ptx
  mma.kernel register_tiles.kernel tma.kernel warp_cores.kernel warpgroup_cores.kernel wgmma.kernel)
treadle_add_folders(treadle_objects ${CMAKE_CURRENT_SOURCE_DIR})
