# Under add_subdirectory, the enclosing project's flags reach this folder. These are the two cases
# in which the library must not follow them. Nothing that is set here reaches that project.

# With no build type, nothing would be optimised. The project's own -O flag comes later, and wins.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
endif()

# The kernels rely on NaN, infinity and the order of their sums.
get_directory_property(inherited COMPILE_OPTIONS)
foreach(type ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
  string(TOUPPER ${type} type)
  list(APPEND inherited "${CMAKE_CXX_FLAGS_${type}}")
endforeach()
if("${CMAKE_CXX_FLAGS} ${inherited}" MATCHES "-Ofast|-f(fast|finite|unsafe|associative)-math")
  add_compile_options(-fno-fast-math)
endif()
