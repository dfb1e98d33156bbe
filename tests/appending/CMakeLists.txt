# The library's own options, but without TREADLE_WERROR, which users' builds lack.
set(options $<FILTER:$<TARGET_PROPERTY:treadle_objects,COMPILE_OPTIONS>,INCLUDE,^-Werror=>)
add_test(NAME appending COMMAND ${CMAKE_COMMAND}
  -DCOMPILER=${CMAKE_CXX_COMPILER} "-DOPTIONS=${options}"
  "-DINCLUDES=$<TARGET_PROPERTY:treadle_objects,INCLUDE_DIRECTORIES>"
  -DSOURCE=${PROJECT_SOURCE_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/appended
  -P ${CMAKE_CURRENT_SOURCE_DIR}/appending.cmake)
