treadle_test_program(test_files SOURCES formats_test.cpp saving_test.cpp)
