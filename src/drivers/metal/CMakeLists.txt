# Metal is loaded at run time, so the driver builds on every system.
treadle_embed(metal_prelude.hpp treadle::detail::metal prelude.metal)
treadle_add_folders(treadle_objects ${CMAKE_CURRENT_SOURCE_DIR})
