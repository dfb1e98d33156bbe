# Installs this build, and uses it from another project. `make test-packages` checks much more.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_test(NAME installed COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR}
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work -P ${CMAKE_CURRENT_SOURCE_DIR}/use_installed.cmake)
  set_tests_properties(installed PROPERTIES ENVIRONMENT
    "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
