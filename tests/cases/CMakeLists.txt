add_library(treadle_cases STATIC
  inputs.cpp compare.cpp case.cpp
  elementwise_cases.cpp axis_cases.cpp layout_cases.cpp product_cases.cpp network_cases.cpp)
target_link_libraries(treadle_cases PUBLIC treadle_reference)
target_compile_options(treadle_cases PRIVATE -O0)
set_source_files_properties(inputs.cpp compare.cpp PROPERTIES COMPILE_OPTIONS -O1)
