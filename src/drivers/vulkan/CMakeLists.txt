find_path(TREADLE_VULKAN_HEADERS vulkan/vulkan_core.h)
find_path(TREADLE_GLSLANG_HEADERS glslang/SPIRV/GlslangToSpv.h)

# glslang's own CMake files insist on its programs and on SPIRV-Tools, so the libraries are found by
# name, in link order. Which of them exist depends on the version. Static ones are preferred.
set(glslang_libraries "")
foreach(name SPIRV glslang MachineIndependent GenericCodeGen OGLCompiler OSDependent
             glslang-default-resource-limits SPIRV-Tools-opt SPIRV-Tools)
  find_library(TREADLE_LIBRARY_${name} NAMES lib${name}.a ${name} NAMES_PER_DIR)
  mark_as_advanced(TREADLE_LIBRARY_${name})
  set(library ${TREADLE_LIBRARY_${name}})
  # A shared glslang holds its parts, and brings what it depends on.
  if(library AND (name MATCHES "^(SPIRV|glslang.*)$" OR TREADLE_LIBRARY_glslang MATCHES "\\.a$"))
    list(APPEND glslang_libraries ${library})
  endif()
endforeach()

if(NOT TREADLE_VULKAN_HEADERS)
  message(STATUS "Treadle: Vulkan is left out, since its headers (libvulkan-dev) were not found")
  return()
elseif(NOT TREADLE_GLSLANG_HEADERS OR NOT TREADLE_LIBRARY_glslang
       OR NOT TREADLE_LIBRARY_glslang-default-resource-limits)
  message(STATUS "Treadle: Vulkan is left out, since glslang (glslang-dev) was not found")
  return()
endif()

treadle_embed(vulkan_sources.hpp treadle::detail::vulkan shaders/prelude.glsl shaders/maths.glsl
  shaders/byte_dot.glsl shaders/fragments.glsl
  shaders/cooperative_cores.kernel shaders/cooperative_tiles.kernel)
treadle_add_folders(treadle_objects ${CMAKE_CURRENT_SOURCE_DIR})
# glslang has no RTTI, so a build with -fsanitize=undefined would not link.
set_source_files_properties(shaders/spirv.cpp TARGET_DIRECTORY treadle_objects PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=vptr)
target_include_directories(treadle_objects SYSTEM PRIVATE
  ${TREADLE_VULKAN_HEADERS} ${TREADLE_GLSLANG_HEADERS})
target_compile_definitions(treadle_objects PRIVATE TREADLE_WITH_VULKAN)
target_link_libraries(treadle_objects PUBLIC ${glslang_libraries})
if(NOT APPLE AND NOT WIN32)
  # Another copy of glslang in the process, such as a driver's, must not bind to this one.
  target_link_options(treadle_objects PUBLIC LINKER:--exclude-libs,ALL)
endif()
