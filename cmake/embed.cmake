# treadle_embed(<header> <namespace> <file>...)
# Writes <header> into the build's include path, with each file's text as a std::string_view that is
# named after the file: "map.kernel" gives `map_kernel`. Editing a file reconfigures the build.
function(treadle_embed header namespace)
  set(text "#pragma once\n\n#include <string_view>\n\nnamespace ${namespace} {\n")
  foreach(file ${ARGN})
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${file} contents)
    string(APPEND text "inline constexpr std::string_view ${name} = R\"embedded(${contents})embedded\";\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  # Copied only when it differs, so that reconfiguring rebuilds nothing.
  set(path ${PROJECT_BINARY_DIR}/embedded/${header})
  file(WRITE ${path}.new "${text}}\n")
  file(COPY_FILE ${path}.new ${path} ONLY_IF_DIFFERENT)
endfunction()
