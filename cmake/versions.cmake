# treadle_set_version(<shared library>)
# The soname follows the C API, which keeps binary compatibility. The C++ API keeps only source
# compatibility, so on Linux its symbols carry the minor version too: the loader then refuses a C++
# program that was built for another one, where it would misread the structs of options.
function(treadle_set_version target)
  # A wheel cannot hold links, and its library serves only the module beside it.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  if(LINUX)
    set(script ${PROJECT_BINARY_DIR}/exports.map)
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map.in ${script} @ONLY)
    # The library's calls to its own exported functions then take no detour through the loader's table.
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${script} LINKER:-Bsymbolic-functions)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  endif()
endfunction()
