
add_executable(treadle_support_table support_table.cpp)
target_link_libraries(treadle_support_table PRIVATE treadle_cases)
target_compile_options(treadle_support_table PRIVATE -O0)

set(committed ${PROJECT_SOURCE_DIR}/docs/reference/support.md)
add_custom_target(support_table COMMAND treadle_support_table ${committed})
add_custom_command(TARGET treadle_support_table POST_BUILD COMMAND treadle_support_table support.md)
# If this fails, run `make generate` and commit the page.
add_test(NAME support_table_is_current COMMAND ${CMAKE_COMMAND} -E compare_files support.md ${committed})
