find_package(GTest REQUIRED)

# Fresh memory holds NaN, so that an element which is never written shows.
set(treadle_test_environment TREADLE_POISON=1 TREADLE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)

# How GoogleTest's brief output ends when it skipped every test.
set(treadle_all_skipped "PASSED  . 0 tests.\n.  SKIPPED . [0-9]+ tests.\n$")

add_library(filter_check OBJECT suite/filter_check.cpp)
target_link_libraries(filter_check PRIVATE GTest::gtest)
target_compile_options(filter_check PRIVATE -O0)

# treadle_test_program(<name> SOURCES <file>... [LIBRARIES <target>...] [INTERNAL] [NO_CTEST])
# A GoogleTest program, and a CTest entry that runs it. INTERNAL links the library's objects and
# private headers in place of the shared library. A program may bring its own `main`.
function(treadle_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INTERNAL;NO_CTEST" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} filter_check GTest::gtest GTest::gtest_main)
  if(arg_INTERNAL)
    target_link_libraries(${name} PRIVATE treadle_objects)
  else()
    target_link_libraries(${name} PRIVATE treadle)
  endif()
  # Test bodies take far longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O0)
  if(NOT arg_NO_CTEST)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${treadle_test_environment}")
  endif()
endfunction()

# Later ones add to the targets and entries of earlier ones.
set(folders appending cases cpu io package drivers/cuda drivers/gpu stress/failures stress/soak
  suite drivers/coverage drivers/metal drivers/variants drivers/vulkan drivers/vendors)
if(WIN32)
  set(folders io suite windows)
endif()
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()

# As an entry, pytest shares the cores with the others. It is among the longest, so it starts first.
if(TREADLE_PYTHON)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q tests/python
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # lavapipe compiles faster without LLVM's optimiser.
  set_tests_properties(python PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;GALLIVM_PERF=nopt" COST 400 TIMEOUT 1800)
endif()
