# Metal is loaded at run time, so the driver builds on every system.
treadle_embed(metal_prelude.hpp treadle::detail::metal prelude.metal)
target_sources(treadle_objects PRIVATE driver.cpp objects.cpp program.cpp queue.cpp translate.cpp)
