add_library(treadle_reference STATIC array.cpp elementwise.cpp axes.cpp network.cpp)
target_include_directories(treadle_reference PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(treadle_reference PUBLIC treadle)
# The plain float32 loop that bounds matmul's error must round each product.
target_compile_options(treadle_reference PRIVATE -O1 -ffp-contract=off)
