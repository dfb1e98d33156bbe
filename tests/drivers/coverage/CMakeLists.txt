target_sources(treadle_tests PRIVATE probes.cpp)
treadle_test_program(coverage_test INTERNAL SOURCES coverage_test.cpp LIBRARIES treadle_cases)
