file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.kernel)
treadle_embed(kernel_files.hpp treadle::detail::gpu ${kernels})
treadle_add_folders(treadle_objects ${CMAKE_CURRENT_SOURCE_DIR})
