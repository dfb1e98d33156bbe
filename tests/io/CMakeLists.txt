treadle_test_program(test_files SOURCES formats_test.cpp named_tensors_test.cpp saving_test.cpp
  saving_$<IF:$<PLATFORM_ID:Windows>,windows,posix>_test.cpp)

if(TARGET vision)
  target_sources(test_files PRIVATE images_test.cpp)
  target_link_libraries(test_files PRIVATE vision)
endif()
if(TARGET quick_check)
  add_test(NAME quick_check COMMAND quick_check)
  set_tests_properties(quick_check PROPERTIES ENVIRONMENT "${treadle_test_environment}")
endif()

if(LINUX)
  include(fuzzer.cmake)
endif()
