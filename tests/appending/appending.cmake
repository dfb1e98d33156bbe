# Appends a type, an Op, a reduction kind and a primitive to copies of their headers, and checks that
# the CPU back end, the GPU back end and the gradient rules then fail to compile.
file(REMOVE_RECURSE ${WORK})

# Adds `addition` to the end of the list that the regular expression `start` opens.
function(append header start closer addition)
  set(copy ${WORK}/${header})
  if(NOT EXISTS ${copy})
    configure_file(${SOURCE}/${header} ${copy} COPYONLY)
  endif()
  file(READ ${copy} text)
  string(REGEX REPLACE "(${start}[^${closer}]*[a-z_0-9]),?[ \n]*${closer}"
         "\\1, ${addition}${closer}" text "${text}")
  file(WRITE ${copy} "${text}")
endfunction()

append(include/treadle/dtype.hpp "enum class DType" "}" new_type)
append(src/core/expr.hpp "enum class Op " "}" new_op)
append(src/core/call.hpp "struct Reduce {" "}" new_kind)
append(src/core/call.hpp "using Primitive =" ">" std::monostate)

# Each file, and a pattern for an error that it must have.
set(expected
  treadle/dtype.hpp new_type
  core/expr.hpp new_op
  core/call.hpp new_kind
  core/call.hpp "no matching function"
  cpu/expr/casts.cpp new_type
  cpu/expr/kernels.cpp new_op
  cpu/reduce/reduce.cpp new_kind
  cpu/backend.cpp "no matching function"
  gpu/codegen/spelling.cpp new_type
  gpu/codegen/spelling.cpp new_op
  gpu/reduce/reduce.cpp new_kind
  gpu/backend.cpp "no matching function"
  autograd/derivative.cpp new_op
  autograd/primitive_rules.cpp new_kind
  autograd/primitive_rules.cpp "no matching function")

# As one file, and for one instruction set, they take a few seconds.
set(sources ${expected})
list(FILTER sources INCLUDE REGEX "\\.cpp$")
list(REMOVE_DUPLICATES sources)
list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"\n")
file(WRITE ${WORK}/all.cpp ${sources})
list(TRANSFORM INCLUDES PREPEND -I)
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILER} -std=c++20 -fsyntax-only ${OPTIONS}
          -DHWY_COMPILE_ONLY_STATIC -I${WORK}/include -I${WORK}/src ${INCLUDES} ${WORK}/all.cpp
  ERROR_FILE ${WORK}/errors.txt)

file(READ ${WORK}/errors.txt errors)
while(expected)
  list(POP_FRONT expected file pattern)
  if(NOT errors MATCHES "/${file}:[0-9:]+ error: [^\n]*${pattern}")
    message(SEND_ERROR "${file} has no error about \"${pattern}\"; see ${WORK}/errors.txt")
  endif()
endwhile()
